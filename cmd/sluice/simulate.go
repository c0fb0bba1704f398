package main

import (
	"errors"
	"fmt"
	"math"
	"net"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-llm/sluice/internal/simulator"
)

func simulateCommand() *cobra.Command {
	var listen string
	var options simulator.Options
	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Run a simulated provider with enforced limits, for demos and load tests",
		Long: "Run a simulated provider that speaks OpenAI's and Anthropic's APIs, batches included, under any model name.\n" +
			"Past a limit it answers 429. GET /stats counts what it accepted and refused.",
		Example: "  sluice simulate --rpm 600 --latency 300ms",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkSimulation(options); err != nil {
				return err
			}
			listener, err := net.Listen("tcp", listen)
			if err != nil {
				return fmt.Errorf("--listen: %w", err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "The simulated provider is at http://%s/v1\n", listener.Addr())
			return simulator.New(options).Serve(cmd.Context(), listener)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&listen, "listen", "127.0.0.1:8081", "address to serve on")
	flags.Float64Var(&options.RPM, "rpm", 0, "requests allowed a minute (default no limit)")
	flags.Float64Var(&options.TPM, "tpm", 0, "tokens allowed a minute, counting the prompt and max_tokens (default no limit)")
	flags.IntVar(&options.Concurrency, "concurrency", 0, "calls allowed at once (default no limit)")
	flags.DurationVar(&options.Burst, "burst", time.Second, "how much unused allowance is saved up")
	flags.BoolVar(&options.RateLimitHeaders, "rate-limit-headers", true, "announce --rpm and --tpm on every reply")
	flags.DurationVar(&options.Latency, "latency", 0, "wait before an answer's first byte")
	flags.DurationVar(&options.Interval, "interval", 0, "wait between the tokens of a stream")
	flags.IntVar(&options.AnswerTokens, "answer-tokens", simulator.DefaultAnswerTokens, "length of an answer")
	flags.BoolVar(&options.Timestamps, "timestamps", false, "fill answers with the Unix nanosecond at which each token was written")
	flags.Float64Var(&options.FailShare, "fail-share", 0, "share of calls, from 0 to 1, that get a 500")
	flags.Float64Var(&options.CutShare, "cut-share", 0, "share of calls that lose their connection in mid-answer")
	flags.Float64Var(&options.HangShare, "hang-share", 0, "share of calls that are never answered")
	flags.Uint64Var(&options.Seed, "seed", 0, "decides which calls fail")
	flags.DurationVar(&options.Batch.Time, "batch-time", 0, "how long a batch takes; its lines finish evenly meanwhile")
	flags.DurationVar(&options.Batch.CancelTime, "batch-cancel-time", 0, "how long the cancel of a batch takes")
	flags.IntVar(&options.Batch.MaxEnqueuedTokens, "batch-enqueued-tokens", 0, "input tokens allowed in all open batches (default no limit)")
	flags.StringVar(&options.Key, "require-key", "", "the only API key to accept (default any)")
	return cmd
}

func checkSimulation(o simulator.Options) error {
	for flag, value := range map[string]float64{
		"rpm": o.RPM, "tpm": o.TPM, "concurrency": float64(o.Concurrency), "burst": o.Burst.Seconds(),
		"latency": o.Latency.Seconds(), "interval": o.Interval.Seconds(), "answer-tokens": float64(o.AnswerTokens),
		"fail-share": o.FailShare, "cut-share": o.CutShare, "hang-share": o.HangShare,
		"batch-time": o.Batch.Time.Seconds(), "batch-cancel-time": o.Batch.CancelTime.Seconds(), "batch-enqueued-tokens": float64(o.Batch.MaxEnqueuedTokens),
	} {
		if value < 0 || math.IsNaN(value) || math.IsInf(value, 0) {
			return fmt.Errorf("--%s must be a finite number, zero or more", flag)
		}
	}
	if o.FailShare+o.CutShare+o.HangShare > 1 {
		return errors.New("--fail-share, --cut-share and --hang-share must not add up to more than 1")
	}
	return nil
}
