package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/client"
)

func jobsCommand() *cobra.Command {
	cmd := listJobsCommand("jobs", "List, read, wait for, cancel, retry and erase jobs")
	cmd.Example = "  sluice jobs --status failed --tenant acme\n  sluice jobs retry --provider main --created-after 2026-01-02 --dry-run"
	cmd.AddCommand(
		listJobsCommand("list", "List jobs, newest first"),
		&cobra.Command{Use: "get ID", Short: "Show one job", Args: cobra.ExactArgs(1), RunE: run((*invocation).getJob)},
		&cobra.Command{Use: "result ID", Short: "Print the provider's answer", Args: cobra.ExactArgs(1), RunE: run((*invocation).jobResult)},
		waitCommand(),
		actionCommand(client.Cancel, "Cancel one job, or all that match the filters", "Cancelled"),
		actionCommand(client.Retry, "Run one failed job again as a new job, or all that match the filters", "Retried"),
		&cobra.Command{Use: "erase ID", Short: "Erase a job's prompt and answer", Args: cobra.ExactArgs(1), RunE: run((*invocation).eraseJob)},
	)
	return cmd
}

func filterFlags(flags *pflag.FlagSet, filter *client.JobFilter) {
	flags.StringVar(&filter.Status, "status", "", "waiting, queued, running, succeeded, failed, cancelled or expired")
	flags.StringVar(&filter.Tenant, "tenant", "", "only this tenant's jobs")
	flags.StringVar(&filter.Feature, "feature", "", "only the jobs with this feature")
	flags.StringVar(&filter.Priority, "priority", "", "only the jobs at this priority")
	flags.StringVar(&filter.Provider, "provider", "", "only this provider's jobs")
	flags.StringVar(&filter.CreatedAfter, "created-after", "", "a date in UTC, or an RFC 3339 time")
	flags.StringVar(&filter.CreatedBefore, "created-before", "", "a date in UTC, or an RFC 3339 time")
}

func listJobsCommand(use, short string) *cobra.Command {
	return listCommand(use, short, (*client.Client).Jobs, printer.printJobs)
}

// listCommand lists jobs or calls, which have the same filters and pages.
func listCommand[L any](
	use, short string, fetch func(*client.Client, context.Context, client.JobFilter, string, int) (L, error), forPeople func(printer, L),
) *cobra.Command {
	var filter client.JobFilter
	var after string
	var limit int
	cmd := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: run(func(v *invocation) error {
			if limit < 0 {
				return errors.New("--limit must not be negative")
			}
			list, err := fetch(v.sluice, v.ctx, filter, after, limit)
			if err != nil {
				return err
			}
			return v.show(list, func() { forPeople(v.printer, list) })
		}),
	}
	filterFlags(cmd.Flags(), &filter)
	cmd.Flags().IntVar(&limit, "limit", 20, "how many to list; 0 lists all")
	cmd.Flags().StringVar(&after, "after", "", "go on from this job, the last of an earlier list")
	return cmd
}

func (p printer) printJobs(list api.JobList) {
	if len(list.Data) == 0 {
		p.say("No jobs match. Calls that hold their connection are not kept; `sluice calls` lists them.")
		return
	}
	rows := [][]string{{"ID", "STATUS", "CREATED", "TENANT", "FEATURE", "PRIORITY", "PROVIDER", "MODEL", "ERROR"}}
	for _, job := range list.Data {
		code := ""
		if job.Error != nil {
			code = job.Error.Code
		}
		rows = append(rows, []string{
			job.ID, string(job.Status), timestamp(&job.CreatedAt), job.Tenant, job.Feature, job.Priority, job.Provider, job.Model, code,
		})
	}
	p.table(rows)
	if list.HasMore {
		p.remark("There are more: add --after %s", list.LastID)
	}
}

func (v *invocation) getJob() error {
	job, err := v.sluice.Job(v.ctx, v.args[0])
	if err != nil {
		return err
	}
	return v.showJob(job)
}

func (p printer) showJob(job api.Job) error {
	rows := [][]string{
		{"ID", job.ID}, {"Status", string(job.Status)}, {"Route", job.URL}, {"Tenant", job.Tenant},
		{"Feature", job.Feature}, {"Priority", job.Priority}, {"Provider", job.Provider}, {"Model", job.Model},
		{"Tier", job.Tier}, {"Remote batch", job.RemoteBatch},
		{"Attempts", number(job.Attempts)}, {"Batch", job.BatchID}, {"Retry of", job.RetryOf}, {"Retried as", job.RetriedAs},
		{"Created", timestamp(&job.CreatedAt)}, {"Expires", timestamp(job.ExpiresAt)}, {"Ended", timestamp(job.EndedAt)},
		{"Missing inputs", strings.Join(job.MissingInputs, ", ")}, {"Estimated start", timestamp(job.EstimatedStart)},
	}
	if job.QueuePosition > 0 {
		rows = append(rows, []string{"Position", number(job.QueuePosition)})
	}
	if metadata := string(job.Metadata); metadata != "null" && metadata != "{}" {
		rows = append(rows, []string{"Metadata", metadata})
	}
	if usage := job.Usage; usage != nil {
		rows = append(rows, []string{"Tokens", number(usage.InputTokens) + " in, " + number(usage.OutputTokens) + " out"})
		if usage.CostUSD != nil {
			rows = append(rows, []string{"Cost", dollars(*usage.CostUSD)})
		}
	}
	if job.Error != nil {
		rows = append(rows, []string{"Error", fmt.Sprintf("%s (%s)", job.Error.Message, job.Error.Code)})
	}
	if job.Erased {
		rows = append(rows, []string{"Erased", "yes"})
	}
	return p.show(job, func() {
		p.table(slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
	})
}

func (v *invocation) jobResult() error {
	return v.relayLines(func(w io.Writer) error { return v.sluice.Result(v.ctx, v.args[0], w) })
}

func (v *invocation) eraseJob() error {
	reply, err := v.sluice.Erase(v.ctx, v.args[0])
	if err != nil {
		return err
	}
	return v.show(reply, func() { v.say("Erased the prompt and answer of %s.", v.args[0]) })
}

func waitCommand() *cobra.Command {
	var topic string
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "wait ID",
		Short: "Wait until a job ends, and fail unless it succeeded",
		Args:  cobra.ExactArgs(1),
		RunE: run(func(v *invocation) error {
			if timeout < 0 {
				return errors.New("--timeout must not be negative")
			}
			if timeout > 0 {
				var cancel context.CancelFunc
				v.ctx, cancel = context.WithTimeout(v.ctx, timeout)
				defer cancel()
			}
			err := v.waitForJob(v.args[0], topic)
			if errors.Is(err, context.DeadlineExceeded) && v.ctx.Err() != nil {
				return fmt.Errorf("job %s has not reached %s after %s", v.args[0], topic, timeout)
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&topic, "topic", api.AIReady, "AI_READY for the outcome, or CORE_READY for the last input")
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "give up after this long (default never)")
	return cmd
}

func (v *invocation) waitForJob(id, topic string) error {
	// Read the job first, so that a wrong URL fails at once. Polling would retry it as if the edge were restarting.
	job, err := v.sluice.Job(v.ctx, id)
	if err != nil {
		return err
	}
	err = v.pollUntil(func() (reached bool, err error) {
		reached, err = v.sluice.Poll(v.ctx, id, topic)
		if reached {
			job, err = v.sluice.Job(v.ctx, id)
		}
		return reached, err
	})
	if err != nil {
		return err
	}
	if err := v.showJob(job); err != nil {
		return err
	}
	if job.Status.Ended() && job.Status != api.Succeeded {
		return fmt.Errorf("job %s ended as %s", id, job.Status)
	}
	return nil
}
