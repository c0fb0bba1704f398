package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/lab/chaos/history"
)

// examples is how many findings of each kind are printed.
const examples = 3

var columns = []string{
	"seed", "faults", "kept jobs", "lost", "two outcomes", "hanging", "streams", "cut or joined",
	"over limit", "ledger rows", "wrong rows", "other", "repeated calls", "longest stall",
}

func printHeader(w io.Writer) { fmt.Fprintln(w, strings.Join(columns, "  ")) }

func printRow(w io.Writer, label string, v *history.Verdict) {
	other := len(v.Findings)
	count := func(kinds ...history.Breach) int {
		found := v.Count(kinds...)
		other -= found
		return found
	}
	lost, double, hanging := count(history.Lost), count(history.DoubleOutcome), count(history.HangingWaiter)
	cut, over, wrong := count(history.CutStream, history.JoinedStream), count(history.OverLimit), count(history.WrongLedger)
	cells := []any{
		label, v.Faults, v.KeptJobs, lost, double, hanging, v.Streams, cut,
		over, v.LedgerRows, wrong, other, v.RepeatedCalls, v.LongestStall.Round(100 * time.Millisecond),
	}
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = fmt.Sprintf("%*v", len(columns[i]), cell)
	}
	fmt.Fprintln(w, strings.Join(texts, "  "))
}

func printFindings(w io.Writer, v *history.Verdict) {
	shown := map[history.Breach]int{}
	for _, finding := range v.Findings {
		if shown[finding.Breach]++; shown[finding.Breach] <= examples {
			fmt.Fprintf(w, "      promise %d, %s (%d in all): %s\n", finding.Promise, finding.Name, v.Count(finding.Breach), finding.Detail)
		}
	}
}

func printSummary(w io.Writer, v *history.Verdict) {
	printRow(w, "all", v)
	fmt.Fprintf(w, "\nOf %d held calls, %d got an error or lost their edge. Kept streams were resumed %d times. %d ledger rows are estimates.\n",
		v.HeldCalls, v.HeldFailures, v.Resumes, v.EstimatedRows)
	if v.PooledAnswers > 0 {
		fmt.Fprintf(w, "The pool answered %d jobs.\n", v.PooledAnswers)
	}
	if v.Events > 0 {
		fmt.Fprintf(w, "The webhook accepted the events of %d jobs, and %d repeats.\n", v.Events, v.RepeatedEvents)
	}
	if v.BudgetUsed > 0 {
		fmt.Fprintf(w, "The answers of the tenant with a hard budget cost at most %.1f%% of it.\n", 100*v.BudgetUsed)
	}
	if v.BilledLines > 0 {
		fmt.Fprintf(w, "Remote batches billed %d lines, and %d jobs were paid for twice.\n", v.BilledLines, v.Count(history.PaidTwice))
	}
	if v.QuietCalls > 0 {
		fmt.Fprintf(w, "Beside the hostile tenant, %d of the quiet tenant's calls were judged. The slowest that was answered took %v.\n",
			v.QuietCalls, v.SlowestQuietCall.Round(10*time.Millisecond))
	}
}
