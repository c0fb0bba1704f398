package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/client"
)

func callsCommand() *cobra.Command {
	cmd := listCallsCommand("calls", "List ended calls, held or kept, and show each step of one")
	cmd.Example = "  sluice calls --status failed --tenant acme\n  sluice calls get job_019b59a1c3e07d4f8a6c5b4a39281706"
	cmd.AddCommand(
		listCallsCommand("list", "List ended calls, newest first"),
		&cobra.Command{Use: "get ID", Aliases: []string{"show"}, Short: "Show one call and its steps", Args: cobra.ExactArgs(1), RunE: run((*invocation).getCall)},
	)
	return cmd
}

func listCallsCommand(use, short string) *cobra.Command {
	cmd := listCommand(use, short, (*client.Client).Calls, printer.printCalls)
	cmd.Flag("status").Usage = "succeeded, failed, cancelled or expired"
	return cmd
}

func (p printer) printCalls(list api.CallList) {
	if len(list.Data) == 0 {
		p.say("No calls match.")
		return
	}
	rows := [][]string{{"ID", "STATUS", "ENDED", "TOOK", "TENANT", "FEATURE", "PROVIDER", "MODEL", "STEPS", "COST", "ERROR"}}
	for _, call := range list.Data {
		rows = append(rows, []string{
			call.ID, string(call.Status), timestamp(&call.EndedAt), call.EndedAt.Sub(call.CreatedAt).String(), call.Tenant, call.Feature,
			call.Provider, call.Model, number(len(call.Steps) + call.OmittedSteps), callCost(call.CostUSD), call.ErrorCode,
		})
	}
	p.table(rows)
	if list.HasMore {
		p.remark("There are more: add --after %s", list.LastID)
	}
}

func (v *invocation) getCall() error {
	call, err := v.sluice.Call(v.ctx, v.args[0])
	if err != nil {
		return err
	}
	return v.show(call, func() { v.printCall(call) })
}

func (p printer) printCall(call api.Call) {
	tokens := number(call.InputTokens) + " in, " + number(call.OutputTokens) + " out"
	if call.Estimated {
		tokens += " (estimated)"
	}
	cost := callCost(call.CostUSD)
	if call.SavedUSD > 0 {
		cost += ", which saved " + callCost(&call.SavedUSD)
	}
	p.table([][]string{
		{"ID", call.ID}, {"Status", strings.TrimSpace(string(call.Status) + " " + call.ErrorCode)}, {"Route", call.URL},
		{"Tenant", call.Tenant}, {"Feature", call.Feature}, {"Priority", call.Priority},
		{"Created", timestamp(&call.CreatedAt)}, {"Took", call.EndedAt.Sub(call.CreatedAt).String()},
		{"Provider", call.Provider}, {"Model", call.Model}, {"Tier", call.Tier}, {"Tokens", tokens}, {"Cost", cost},
	})
	if len(call.Steps) == 0 {
		return
	}
	rows := [][]string{{"PROVIDER", "MODEL", "WAITED", "TOOK", "STATUS", "REQUEST ID", "NOTES"}}
	for _, step := range call.Steps {
		status := ""
		if step.StatusCode != 0 {
			status = strconv.Itoa(step.StatusCode)
		}
		rows = append(rows, []string{step.Provider, step.Model, milliseconds(step.WaitMS), milliseconds(step.DurationMS), status, step.RequestID, stepNotes(step)})
	}
	p.say("")
	p.table(rows)
	if call.OmittedSteps > 0 {
		p.say("Not kept: %s after the tenth.", count(call.OmittedSteps, "step"))
	}
}

func stepNotes(step api.CallStep) string {
	var notes []string
	if step.Skipped != "" {
		notes = append(notes, "skipped: "+step.Skipped)
	}
	if step.ErrorCode != "" {
		notes = append(notes, step.ErrorCode)
	}
	if step.Late {
		notes = append(notes, "answered after the job had moved on")
	}
	if step.CostUSD != nil {
		notes = append(notes, "cost "+callCost(step.CostUSD))
	}
	if len(step.Dropped) > 0 {
		notes = append(notes, "dropped "+strings.Join(step.Dropped, ", "))
	}
	return strings.Join(notes, "; ")
}

// callCost has more digits than dollars, since one call often costs less than a hundredth of a cent.
func callCost(usd *float64) string {
	if usd == nil {
		return ""
	}
	return fmt.Sprintf("$%.6f", *usd)
}

func milliseconds(ms int64) string { return (time.Duration(ms) * time.Millisecond).String() }
