package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice-llm/sluice/internal/client"
)

// jobAction is a cancel or a retry, of one job or of many.
type jobAction struct {
	action      client.Action
	past        string
	filter      client.JobFilter
	all, dryRun bool
}

func actionCommand(action client.Action, short, past string) *cobra.Command {
	a := &jobAction{action: action, past: past}
	cmd := &cobra.Command{
		Use: string(action) + " [ID]", Short: short, Args: cobra.MaximumNArgs(1),
		RunE: run(func(v *invocation) error {
			if len(v.args) == 1 {
				return a.onOne(v)
			}
			return a.onMany(v)
		}),
	}
	filterFlags(cmd.Flags(), &a.filter)
	cmd.Flags().BoolVar(&a.all, "all", false, "act on every job, with no filter")
	cmd.Flags().BoolVar(&a.dryRun, "dry-run", false, "only count the jobs that match")
	return cmd
}

func (a *jobAction) onOne(v *invocation) error {
	if a.filter != (client.JobFilter{}) || a.all || a.dryRun {
		return errors.New("filters, --all and --dry-run do not go with a job's id")
	}
	job, err := v.sluice.Act(v.ctx, a.action, v.args[0])
	if err != nil {
		return err
	}
	return v.showJob(job)
}

func (a *jobAction) onMany(v *invocation) error {
	if a.filter == (client.JobFilter{}) && !a.all {
		return fmt.Errorf("give a job's id or a filter, or --all to %s every job", a.action)
	}
	result, err := v.sluice.ActOnAll(v.ctx, a.action, a.filter, a.dryRun)
	if err != nil {
		return err
	}
	return v.show(result, func() {
		if a.dryRun {
			v.say("Would %s %s.", a.action, count(result.Matched, "job"))
		} else {
			v.say("%s %s.", a.past, count(result.Matched, "job"))
		}
	})
}
