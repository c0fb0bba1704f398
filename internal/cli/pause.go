package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/client"
)

func pauseCommand() *cobra.Command {
	return steerCommand((*client.Client).Pause, &cobra.Command{
		Use:     "pause",
		Short:   "Hold back the jobs of a provider, pool, tenant or priority",
		Long:    "Hold back the jobs that match all of the flags; with none, every job.\nThey stay queued, and calls under way finish.",
		Example: "  sluice pause --provider main --priority low",
	})
}

func resumeCommand() *cobra.Command {
	return steerCommand((*client.Client).Resume, &cobra.Command{
		Use:     "resume",
		Short:   "Lift a pause",
		Long:    "Lift the pause that was made with the same flags; with none, every pause.",
		Example: "  sluice resume --provider main --priority low",
	})
}

func steerCommand(steer func(*client.Client, context.Context, api.Pause) (api.Pauses, error), cmd *cobra.Command) *cobra.Command {
	var pause api.Pause
	cmd.Args = cobra.NoArgs
	cmd.RunE = run(func(v *invocation) error {
		pauses, err := steer(v.sluice, v.ctx, pause)
		if err != nil {
			return err
		}
		return v.show(pauses, func() { v.printPauses(pauses.Data) })
	})
	cmd.Flags().StringVar(&pause.Provider, "provider", "", "only this provider's jobs, or with @NAME a pool's")
	cmd.Flags().StringVar(&pause.Tenant, "tenant", "", "only this tenant's jobs")
	cmd.Flags().StringVar(&pause.Priority, "priority", "", "only the jobs at this priority")
	return cmd
}

func (p printer) printPauses(pauses []api.Pause) {
	if len(pauses) == 0 {
		p.say("Nothing is paused.")
	}
	for _, pause := range pauses {
		var scope []string
		for _, field := range [][2]string{{"provider", pause.Provider}, {"tenant", pause.Tenant}, {"priority", pause.Priority}} {
			if field[1] != "" {
				scope = append(scope, field[0]+" "+field[1])
			}
		}
		p.say("Paused: %s", cmp.Or(strings.Join(scope, ", "), "everything"))
	}
}
