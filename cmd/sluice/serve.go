package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/reload"
	"github.com/sluice-llm/sluice/internal/simulator"
	"github.com/sluice-llm/sluice/subjects"
)

type serveFlags struct {
	file, roles     string
	upstreams       []string
	dialects        []string
	limits          config.Limits
	listen, dataDir string
	watch           bool
}

func serveCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the edge, the worker and the recorder, or some of them",
		Long: `Run the edge, the worker and the recorder, or some of them.

Repeat --upstream to share the work among several servers. They become the providers upstream-1,
upstream-2 and so on, in one pool. Each gets the key in SLUICE_UPSTREAM_KEY, and has --rpm, --tpm
and --concurrency to itself. For different keys or limits, use a file.

With neither --config nor --upstream, Sluice serves OpenAI and Anthropic with the keys in
OPENAI_API_KEY and ANTHROPIC_API_KEY. Without those too, it serves only the model "simulated".

SIGHUP makes the process read its configuration file again. A file with a mistake changes nothing.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.serve(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	set := cmd.Flags()
	set.StringVarP(&flags.file, "config", "c", "", "the configuration `file`")
	set.BoolVar(&flags.watch, "watch", false, "reload the configuration file whenever it changes")
	set.StringVar(&flags.roles, "roles", "edge,worker,recorder", "the `roles` to run")
	set.StringArrayVar(&flags.upstreams, "upstream", nil, "send every model to the OpenAI-compatible server at this `URL`, with the key in SLUICE_UPSTREAM_KEY; repeat it for a pool")
	set.StringSliceVar(&flags.dialects, "dialects", nil, "the `dialects` that each upstream speaks, of chat, responses and messages; others are translated (default chat,responses)")
	set.Float64Var(&flags.limits.RPM, "rpm", 0, "each upstream's requests a minute")
	set.Float64Var(&flags.limits.TPM, "tpm", 0, "each upstream's tokens a minute")
	set.IntVar(&flags.limits.Concurrency, "concurrency", 0, "each upstream's calls at once")
	set.StringVar(&flags.listen, "listen", "", "the `address` to serve on (default 127.0.0.1:8080)")
	set.StringVar(&flags.dataDir, "data-dir", "", "the `folder` for the queue and the ledger (default ./data)")
	cmd.MarkFlagsMutuallyExclusive("config", "upstream")
	return cmd
}

func (f serveFlags) serve(ctx context.Context, stdout, stderr io.Writer) error {
	// This comes first and is never undone, so that SIGHUP does not kill a process that starts or stops.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)

	roles, err := f.check()
	if err != nil {
		return err
	}
	options := reload.Options{Source: config.Source{Path: f.file, Roles: roles, Listen: f.listen, DataDir: f.dataDir}, Watch: f.watch}
	var loaded config.Loaded
	if f.file != "" {
		options.Text, loaded, err = loadFile(options.Source)
	} else {
		var stopSimulator func()
		loaded.Config, stopSimulator, err = f.configureWithoutFile(roles)
		defer stopSimulator()
	}
	if err != nil {
		return err
	}
	options.Digest, options.Settings = loaded.Digest, config.NewLive(loaded.Config)
	p := &process{id: subjects.NewID("process"), settings: options.Settings, roles: roles, log: newLogger(options.Settings, stderr)}
	p.operations = newOperations(p.log)
	options.Log, options.Registry = p.log, p.operations.registry
	p.reloader = reload.New(options, p.describe())
	return p.run(ctx, hangups, func(address net.Addr) {
		if f.file == "" && roles.Edge {
			welcome(stdout, loaded.Config, address)
		}
	})
}

// check refuses flags that do not go together, and returns the roles.
func (f serveFlags) check() (config.Roles, error) {
	switch {
	case !f.hasUpstream() && f.limits != config.Limits{}:
		return config.Roles{}, errors.New("--rpm, --tpm and --concurrency go with --upstream; in a file, set a provider's limits")
	case !f.hasUpstream() && f.dialects != nil:
		return config.Roles{}, errors.New("--dialects goes with --upstream; in a file, set a provider's dialects")
	case f.watch && f.file == "":
		return config.Roles{}, errors.New("--watch needs a file to watch; name it with --config")
	}
	return config.ParseRoles(f.roles)
}

// hasUpstream is false for a lone --upstream "", as a script passes whose variable is unset.
func (f serveFlags) hasUpstream() bool {
	return len(f.upstreams) > 1 || len(f.upstreams) == 1 && f.upstreams[0] != ""
}

func loadFile(source config.Source) ([]byte, config.Loaded, error) {
	text, err := config.ReadFile(source.Path)
	if err != nil {
		return nil, config.Loaded{}, err
	}
	loaded, err := source.Parse(text, nil)
	return text, loaded, err
}

// configureWithoutFile serves --upstream, else the vendors whose keys are in the environment, else a
// simulated provider. stopSimulator is never nil.
func (f serveFlags) configureWithoutFile(roles config.Roles) (cfg *config.Config, stopSimulator func(), err error) {
	ctx, stopSimulator := context.WithCancel(context.Background())
	cfg, hasKeys := config.FromEnvironment(os.LookupEnv)
	if f.hasUpstream() {
		cfg, err = config.ForUpstreams(f.upstreams, os.Getenv("SLUICE_UPSTREAM_KEY"), f.limits)
	} else if !hasKeys {
		cfg, err = startSimulator(ctx)
	}
	if err != nil {
		return nil, stopSimulator, err
	}
	for name, provider := range cfg.Providers {
		provider.Dialects = f.dialects
		cfg.Providers[name] = provider
	}
	cfg.Listen, cfg.DataDir = cmp.Or(f.listen, cfg.Listen), cmp.Or(f.dataDir, cfg.DataDir)
	return cfg, stopSimulator, cfg.Validate(roles)
}

// startSimulator runs a simulated provider on a port of its own, so that it is called like any other.
func startSimulator(ctx context.Context) (*config.Config, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the simulated provider: %w", err)
	}
	go simulator.New(simulator.Options{Interval: 20 * time.Millisecond}).Serve(ctx, listener) //nolint:errcheck // calls to it would fail, and say so
	return config.ForSimulated("http://" + listener.Addr().String() + "/v1"), nil
}

func welcome(out io.Writer, cfg *config.Config, address net.Addr) {
	model := "MODEL"
	if _, ok := cfg.Providers["simulated"]; ok {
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
