// Chaos runs a cluster of real processes on loopback, breaks them under load on a schedule drawn from
// a seed, and checks the history against Sluice's promises. See docs/chaos.md.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"

	"github.com/sluice-llm/sluice/internal/lab/chaos/history"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
)

// shortestLoad leaves each fault some time of its own.
const shortestLoad = 10 * time.Second

type options struct {
	seed                   uint64
	seeds, jobs            int
	duration, patience     time.Duration
	out                    string
	keepAll, calm          bool
	pool, budget, webhooks bool
	tier                   bool
	attacks                []history.Attack
}

// length is how long clients start new work.
func (o options) length() time.Duration {
	if len(o.attacks) > 0 {
		return o.duration + siegeTail
	}
	return o.duration
}

func main() {
	var o options
	flag.Uint64Var(&o.seed, "seed", 1, "the first seed")
	flag.IntVar(&o.seeds, "seeds", 1, "how many seeds to run, each on a new cluster")
	flag.DurationVar(&o.duration, "duration", 24*time.Second, "how long each seed's load lasts")
	flag.IntVar(&o.jobs, "jobs", 3600, "kept jobs in each seed's steady load, besides the backlog and the flood")
	flag.DurationVar(&o.patience, "patience", time.Minute, "how long clients wait after the load, and then the ledger")
	flag.StringVar(&o.out, "out", "", "a `folder` for the logs and history of each seed that fails")
	flag.BoolVar(&o.keepAll, "keep-all", false, "write those of seeds that pass too")
	flag.BoolVar(&o.calm, "calm", false, "run the load with no faults")
	flag.BoolVar(&o.pool, "pool", true, "send jobs through a pool too; the first release needs -pool=false")
	flag.BoolVar(&o.webhooks, "webhooks", true, "send events to a receiver; the first release needs -webhooks=false")
	flag.BoolVar(&o.budget, "budget", true, "add a tenant with a hard budget; the first release needs -budget=false")
	flag.BoolVar(&o.tier, "tier", true, "send jobs through the batch tier too; the first release needs -tier=false")
	hostile := flag.String("hostile", "all", fmt.Sprintf("the hostile tenant's `attacks`: all, none, or some of %v with commas between", history.Attacks))
	flag.Parse()
	attacks, err := parseAttacks(*hostile)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	o.attacks = attacks
	if flag.NArg() > 0 || o.seeds < 1 || o.jobs < 1 || o.duration < shortestLoad || o.patience < shortestLoad {
		fmt.Fprintf(os.Stderr, "chaos takes only flags; -seeds and -jobs must be at least 1, and -duration and -patience at least %v\n", shortestLoad)
		os.Exit(2)
	}
	if !run(o) {
		os.Exit(1)
	}
}

// shareCores sets what the children inherit. Ten Go programs that each take all cores for their own
// spend much of them on waking threads and collecting small heaps.
func shareCores() {
	debug.SetGCPercent(400)
	for name, value := range map[string]int{"GOMAXPROCS": max(1, runtime.NumCPU()/4), "GOGC": 400} {
		if os.Getenv(name) == "" {
			_ = os.Setenv(name, strconv.Itoa(value)) // the name is valid
		}
	}
}

// run reports whether every seed ran and kept every promise.
func run(o options) bool {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer testbed.RemoveBinaries()
	// The builds come first, since they should have all cores.
	if err := testbed.Run(io.Discard, func(t testbed.TB) { testbed.Binary(t); natscluster.Binary(t) }); err != nil {
		fmt.Println(err)
		return false
	}
	shareCores()

	var all history.Verdict
	var failed []uint64
	printHeader(os.Stdout)
	for seed := o.seed; seed < o.seed+uint64(o.seeds) && ctx.Err() == nil; seed++ {
		verdict, err := runSeed(ctx, o, seed)
		printRow(os.Stdout, fmt.Sprint(seed), &verdict)
		if printFindings(os.Stdout, &verdict); err != nil {
			fmt.Println("      the run failed:", err)
		}
		if all.Add(verdict); err != nil || len(verdict.Findings) > 0 {
			failed = append(failed, seed)
		}
	}
	if printSummary(os.Stdout, &all); len(failed) > 0 {
		fmt.Println("Failed seeds:", failed)
	}
	return len(failed) == 0 && ctx.Err() == nil
}
