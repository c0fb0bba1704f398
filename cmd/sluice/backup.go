package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice-llm/sluice/internal/backup"
	"github.com/sluice-llm/sluice/internal/config"
)

func backupCommand() *cobra.Command {
	return onStoredData(&cobra.Command{
		Use:   "backup FILE",
		Short: "Save the jobs, keys and ledger to a file, while Sluice runs or not",
	}, func(cmd *cobra.Command, cfg *config.Config, path string) (string, error) {
		withLedger, err := backup.Save(cmd.Context(), cfg, newLogger(config.NewLive(cfg), cmd.ErrOrStderr()), path)
		switch {
		case withLedger:
			return "Saved " + path + ".", err
		case cfg.Database.URL != "":
			return "Saved " + path + ". The ledger is in PostgreSQL: dump it now, after this backup.", err
		default:
			return "Saved " + path + " without a ledger, since " + cfg.DataDir + " has none.", err
		}
	})
}

func restoreCommand() *cobra.Command {
	return onStoredData(&cobra.Command{
		Use:   "restore FILE",
		Short: "Fill an empty data folder or NATS from a backup, before Sluice starts",
	}, func(cmd *cobra.Command, cfg *config.Config, path string) (string, error) {
		unfinished, err := backup.Restore(cmd.Context(), cfg, newLogger(config.NewLive(cfg), cmd.ErrOrStderr()), path)
		return fmt.Sprintf("Restored %s. Jobs that go on when Sluice starts: %d.", path, unfinished), err
	})
}

// onStoredData adds the flags and the action of a command that works directly on Sluice's storage.
func onStoredData(cmd *cobra.Command, run func(*cobra.Command, *config.Config, string) (report string, err error)) *cobra.Command {
	var file, dataDir string
	cmd.Flags().StringVarP(&file, "config", "c", "", "the configuration `file` that Sluice runs with, if it has one")
	cmd.Flags().StringVar(&dataDir, "data-dir", "", "the `folder` for the queue and the ledger (default ./data)")
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		cfg := config.Default()
		if file != "" {
			// A recorder's secrets are those of NATS and the database, and no others are needed.
			cfg, err = config.Load(file, config.Roles{Recorder: true})
			if err != nil {
				return err
			}
		}
		cfg.DataDir = cmp.Or(dataDir, cfg.DataDir)
		report, err := run(cmd, cfg, args[0])
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), report)
		}
		return err
	}
	return cmd
}
