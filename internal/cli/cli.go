// Package cli holds the commands that are clients of a running Sluice.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice-llm/sluice/internal/client"
)

const (
	defaultURL = "http://127.0.0.1:8080"
	// outagePatience is how long a waiting command retries while the edge is unreachable.
	outagePatience = 2 * time.Minute
	pollInterval   = 250 * time.Millisecond
)

// Commands returns the client commands, for the root to add.
func Commands() []*cobra.Command {
	commands := []*cobra.Command{
		askCommand(), statusCommand(), jobsCommand(), callsCommand(), batchCommand(), usageCommand(), pricesCommand(),
		keysCommand(), tenantsCommand(), pauseCommand(), resumeCommand(), limitsCommand(), probeCommand(),
	}
	for _, cmd := range commands {
		cmd.PersistentFlags().String("url", "", "where Sluice is (default $SLUICE_URL, or "+defaultURL+"); its key is read from $SLUICE_KEY")
		cmd.PersistentFlags().Bool("json", false, "print JSON, for scripts")
	}
	return commands
}

// invocation is one run of a command.
type invocation struct {
	printer
	ctx    context.Context
	cmd    *cobra.Command
	args   []string
	sluice *client.Client
}

// run adapts a command's work to cobra.
func run(work func(*invocation) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := checkArguments(cmd.Flags(), args); err != nil {
			return err
		}
		edge, _ := cmd.Flags().GetString("url")
		asJSON, _ := cmd.Flags().GetBool("json")
		sluice, err := client.New(cmp.Or(edge, os.Getenv("SLUICE_URL"), defaultURL), os.Getenv("SLUICE_KEY"))
		if err != nil {
			return fmt.Errorf("--url or SLUICE_URL %w", err)
		}
		return explain(work(&invocation{
			printer: printer{out: cmd.OutOrStdout(), log: cmd.ErrOrStderr(), json: asJSON},
			ctx:     cmd.Context(), cmd: cmd, args: args, sluice: sluice,
		}))
	}
}

// checkArguments refuses empty values. They come from unset shell variables, and would turn
// `pause --tenant "$T"` into a pause of everything.
func checkArguments(flags *pflag.FlagSet, args []string) (err error) {
	if slices.Contains(args, "") {
		return errors.New("an argument is empty")
	}
	flags.Visit(func(flag *pflag.Flag) {
		if flag.Value.Type() == "string" && flag.Value.String() == "" {
			err = fmt.Errorf("--%s is empty: give it a value, or leave it out", flag.Name)
		}
	})
	return err
}

// explain escapes an error, which may quote users' text, and adds a hint for common causes.
func explain(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, context.Canceled) {
		return errors.New("interrupted")
	}
	text := escape(err.Error())
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		text += "\nStart Sluice with `sluice serve`, or say where it is with --url or SLUICE_URL."
	}
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status == http.StatusUnauthorized {
		text += "\nThis command takes its key from SLUICE_KEY."
	}
	return errors.New(text)
}

// pollUntil repeats a step until it is done, and keeps retrying while the edge restarts.
func (v *invocation) pollUntil(step func() (done bool, err error)) error {
	lastAnswer := time.Now()
	for {
		done, err := step()
		switch {
		case err == nil && done:
			return nil
		case err == nil:
			lastAnswer = time.Now()
		case !client.Transient(err) || time.Since(lastAnswer) > outagePatience:
			return err
		}
		select {
		case <-v.ctx.Done():
			return v.ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

func labelFlags(flags *pflag.FlagSet, labels *client.Labels) {
	flags.Var((*headerValue)(&labels.Priority), "priority", "the priority's name")
	flags.Var((*headerValue)(&labels.Tenant), "tenant", "the tenant, if the key may name one")
	flags.Var((*headerValue)(&labels.Feature), "feature", "a label for usage reports")
}

// headerValue is a flag whose text travels in a header.
type headerValue string

func (h *headerValue) String() string { return string(*h) }
func (h *headerValue) Type() string   { return "string" }

func (h *headerValue) Set(text string) error {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return errors.New("a header cannot carry a control character")
	}
	*h = headerValue(text)
	return nil
}
