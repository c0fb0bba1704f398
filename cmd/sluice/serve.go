package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/simulator"
)

type serveFlags struct {
	file, roles, upstream string
	limits                config.Limits
	listen, dataDir       string
}

func serveCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the edge, the worker and the recorder, or some of them",
		Long: `Run the edge, the worker and the recorder, or some of them.

With neither --config nor --upstream, Sluice serves OpenAI and Anthropic with the keys in
OPENAI_API_KEY and ANTHROPIC_API_KEY. Without those too, it serves only the model "simulated".`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.serve(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	set := cmd.Flags()
	set.StringVarP(&flags.file, "config", "c", "", "the configuration `file`")
	set.StringVar(&flags.roles, "roles", "edge,worker,recorder", "the `roles` to run")
	set.StringVar(&flags.upstream, "upstream", "", "send every model to the OpenAI-compatible server at this `URL`, with the key in SLUICE_UPSTREAM_KEY")
	set.Float64Var(&flags.limits.RPM, "rpm", 0, "the upstream's requests a minute")
	set.Float64Var(&flags.limits.TPM, "tpm", 0, "the upstream's tokens a minute")
	set.IntVar(&flags.limits.Concurrency, "concurrency", 0, "the upstream's calls at once")
	set.StringVar(&flags.listen, "listen", "", "the `address` to serve on (default 127.0.0.1:8080)")
	set.StringVar(&flags.dataDir, "data-dir", "", "the `folder` for the queue and the ledger (default ./data)")
	cmd.MarkFlagsMutuallyExclusive("config", "upstream")
	return cmd
}

func (f serveFlags) serve(ctx context.Context, stdout, stderr io.Writer) error {
	roles, err := config.ParseRoles(f.roles)
	if err != nil {
		return err
	}
	cfg, err := f.configure(roles)
	simulated := errors.Is(err, errNoProvider)
	if simulated {
		var stop func()
		if cfg, stop, err = startSimulator(); err == nil {
			defer stop()
		}
	}
	if err != nil {
		return err
	}
	if f.file == "" || f.listen != "" || f.dataDir != "" {
		cfg.Listen, cfg.DataDir = cmp.Or(f.listen, cfg.Listen), cmp.Or(f.dataDir, cfg.DataDir)
		if err := cfg.Validate(roles); err != nil {
			return err
		}
	}
	p := &process{cfg: cfg, roles: roles, log: newLogger(cfg.Log, stderr)}
	return p.run(ctx, func(address net.Addr) {
		if f.file == "" && roles.Edge {
			welcome(stdout, cfg, address, simulated)
		}
	})
}

var errNoProvider = errors.New("no provider is configured")

func (f serveFlags) configure(roles config.Roles) (*config.Config, error) {
	switch {
	case f.upstream != "":
		return config.ForUpstream(f.upstream, os.Getenv("SLUICE_UPSTREAM_KEY"), f.limits)
	case f.limits != config.Limits{}:
		return nil, errors.New("--rpm, --tpm and --concurrency go with --upstream; in a file, set a provider's limits")
	case f.file != "":
		return config.Load(f.file, roles)
	}
	if cfg, found := config.FromEnvironment(os.LookupEnv); found {
		return cfg, nil
	}
	return nil, errNoProvider
}

// startSimulator runs a simulated provider on a port of its own, so that it is called like any other.
func startSimulator() (cfg *config.Config, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, fmt.Errorf("start the simulated provider: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	go simulator.New(simulator.Options{Interval: 20 * time.Millisecond}).Serve(ctx, listener) //nolint:errcheck // calls to it would fail, and say so
	return config.ForSimulated("http://" + listener.Addr().String() + "/v1"), stop, nil
}

func welcome(out io.Writer, cfg *config.Config, address net.Addr, simulated bool) {
	model := "MODEL"
	if simulated {
		model = "simulated"
		fmt.Fprintln(out, `
No provider is configured and neither OPENAI_API_KEY nor ANTHROPIC_API_KEY is set,
so Sluice serves only the model "simulated", which is no real model.`)
	} else if _, ok := cfg.Providers["openai"]; ok {
		model = "gpt-5-mini"
	} else if _, ok := cfg.Providers["anthropic"]; ok {
		model = "claude-haiku-4-5"
	}
	fmt.Fprintf(out, `
The console is at http://%[1]s/ and the base URL for clients is http://%[1]s/v1. Try:

curl http://%[1]s/v1/chat/completions -H 'Content-Type: application/json' -d '{"model": "%[2]s", "messages": [{"role": "user", "content": "Hello"}]}'

`, address, model)
}

func newLogger(cfg config.Log, out io.Writer) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(cfg.Level)) // the configuration has been checked
	options := &slog.HandlerOptions{Level: level}
	if cfg.Format == "json" {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}
