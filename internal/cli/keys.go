package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-llm/sluice/internal/api"
)

func keysCommand() *cobra.Command {
	list := run((*invocation).listKeys)
	cmd := &cobra.Command{Use: "keys", Short: "Create, list and revoke API keys", Args: cobra.NoArgs, RunE: list}
	cmd.AddCommand(
		createKeyCommand(),
		&cobra.Command{Use: "list", Short: "List the keys that were made at run time", Args: cobra.NoArgs, RunE: list},
		&cobra.Command{Use: "revoke ID", Short: "Revoke a key on every edge", Args: cobra.ExactArgs(1), RunE: run((*invocation).revokeKey)},
	)
	return cmd
}

func createKeyCommand() *cobra.Command {
	var wanted api.Key
	var models []string
	var expiresAt time.Time
	cmd := &cobra.Command{
		Use:     "create",
		Short:   "Create a key and print it, once",
		Example: "  ACME_KEY=$(sluice keys create --tenant acme --max-priority high)",
		Args:    cobra.NoArgs,
		RunE: run(func(v *invocation) error {
			if v.cmd.Flags().Changed("models") {
				for i := range models {
					models[i] = strings.TrimSpace(models[i])
				}
				wanted.Models = &models
			}
			if v.cmd.Flags().Changed("expires-at") {
				wanted.ExpiresAt = &expiresAt
			}
			key, err := v.sluice.CreateKey(v.ctx, wanted)
			if err != nil {
				return err
			}
			return v.show(key, func() {
				v.remark("Created %s. Store the key now: Sluice keeps only its hash.", key.ID)
				v.say("%s", key.Secret)
			})
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&wanted.Name, "name", "", "a note of what the key is for")
	flags.StringVar(&wanted.Tenant, "tenant", "", `the key's tenant, or "*" to let it name any`)
	flags.BoolVar(&wanted.Admin, "admin", false, "let it do all that the admin key does")
	flags.StringVar(&wanted.Priority, "priority", "", "its priority when a call names none")
	flags.StringVar(&wanted.MaxPriority, "max-priority", "", "the highest priority that it may name")
	flags.StringVar(&wanted.TenantHeader, "tenant-header", "", `with --tenant "*", the header that carries the tenant`)
	flags.StringSliceVar(&models, "models", []string{}, "the only model `names`, and patterns with *, that it may use")
	flags.TimeVar(&expiresAt, "expires-at", time.Time{}, []string{time.RFC3339, time.DateOnly}, "when it stops working: a date in UTC, or an RFC 3339 time")
	cmd.MarkFlagsOneRequired("tenant", "admin")
	return cmd
}

func (v *invocation) listKeys() error {
	keys, err := v.sluice.Keys(v.ctx)
	if err != nil {
		return err
	}
	return v.show(keys, func() {
		if len(keys.Data) == 0 {
			v.say("No keys were made at run time. Make one with `sluice keys create --tenant NAME`.")
			return
		}
		rows := [][]string{{"ID", "NAME", "TENANT", "ADMIN", "PRIORITY", "MAX PRIORITY", "TENANT HEADER", "CREATED", "REVOKED", "EXPIRES", "MODELS"}}
		for _, key := range keys.Data {
			admin, models := "", ""
			if key.Models != nil {
				models = strings.Join(*key.Models, ",")
			}
			if key.Admin {
				admin = "yes"
			}
			rows = append(rows, []string{
				key.ID, key.Name, key.Tenant, admin, key.Priority, key.MaxPriority, key.TenantHeader,
				timestamp(&key.CreatedAt), timestamp(key.RevokedAt), timestamp(key.ExpiresAt), models,
			})
		}
		v.table(rows)
	})
}

func (v *invocation) revokeKey() error {
	reply, err := v.sluice.RevokeKey(v.ctx, v.args[0])
	if err != nil {
		return err
	}
	return v.show(reply, func() { v.say("Revoked %s.", v.args[0]) })
}
