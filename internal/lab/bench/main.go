// Command bench plays scenes on the built binary, on loopback, and prints Markdown tables of what it
// measured. It exits with 1 if a "Must" is missed. Its figures hold only on an otherwise idle machine.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// scene is one measurement, with processes of its own.
type scene struct {
	name string
	play func(*stage)
}

// group is one table.
type group struct {
	name, title string
	scenes      []scene
	// limit bounds each scene.
	limit     time.Duration
	onRequest bool
}

var groups = []group{
	{name: "quota", title: "Using a quota", scenes: quotaScenes, limit: 3 * time.Minute},
	{name: "fairness", title: "Whose turn", scenes: slices.Concat(overtakingScenes, shareScenes), limit: 3 * time.Minute},
	{name: "pools", title: "Pools", scenes: poolScenes, limit: 3 * time.Minute},
	{name: "speed", title: "Speed", scenes: speedScenes, limit: 3 * time.Minute},
	{name: "footprint", title: "Memory and idle CPU", scenes: footprintScenes, limit: 10 * time.Minute},
	{name: "memory", title: "Large bodies", scenes: memoryScenes, limit: 4 * time.Minute},
	{name: "scale", title: "Ten times the size", scenes: scaleScenes, limit: time.Hour, onRequest: true},
}

type settings struct {
	trace, profileDir string
	quick             bool
	// binary, if set, is measured in place of the test bed's, which still plays the provider.
	binary string
	// against is a second binary, with which each scene alternates for that many rounds.
	against string
	rounds  int
	// memoryCap is in MiB.
	memoryCap int64
}

func main() {
	var set settings
	binary := flag.String("binary", os.Getenv(testbed.BinaryVariable), "the sluice binary (default: build it)")
	only := flag.String("only", "", "groups or scenes to play, comma-separated:"+catalogue())
	flag.StringVar(&set.trace, "trace", "", "a CSV file of request sizes, with the columns ContextTokens and GeneratedTokens")
	flag.StringVar(&set.profileDir, "profile", "", "a folder for CPU and heap profiles of the speed and footprint scenes")
	flag.BoolVar(&set.quick, "quick", false, "play smaller scenes, for rough figures")
	flag.Int64Var(&set.memoryCap, "cap", 0, "run each Sluice process in a cgroup with this many `MiB` of memory")
	flag.Func("against", "a second `binary`: play each scene with both in turn, and compare their medians", func(path string) (err error) {
		if set.against, err = filepath.Abs(path); err == nil {
			_, err = exec.LookPath(set.against)
		}
		return err
	})
	flag.IntVar(&set.rounds, "rounds", 5, "how often each binary plays a scene, with -against")
	flag.Parse()

	chosen, err := choose(*only)
	if set.rounds < 1 || set.memoryCap < 0 {
		err = errors.New("-rounds must be at least 1, and -cap cannot be negative")
	}
	if err = errors.Join(err, os.Setenv(testbed.BinaryVariable, *binary)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	passed := playAll(ctx, os.Stdout, chosen, set)
	stop()
	testbed.RemoveBinaries()
	if !passed {
		os.Exit(1)
	}
}

func catalogue() (text string) {
	for _, g := range groups {
		text += "\n  " + g.name + ":"
		for _, s := range g.scenes {
			text += " " + s.name
		}
		if g.onRequest {
			text += " (only when named)"
		}
	}
	return text
}

// choose returns the groups with only the scenes that the list names.
func choose(list string) ([]group, error) {
	names := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
	var chosen []group
	var known []string
	for _, g := range groups {
		whole := slices.Contains(names, g.name) || len(names) == 0 && !g.onRequest
		known = append(known, g.name)
		g.scenes = slices.DeleteFunc(slices.Clone(g.scenes), func(s scene) bool {
			known = append(known, s.name)
			return !whole && !slices.Contains(names, s.name)
		})
		if len(g.scenes) > 0 {
			chosen = append(chosen, g)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("-only: no group or scene is named %q; there are:%s", name, catalogue())
		}
	}
	return chosen, nil
}

func playAll(ctx context.Context, out io.Writer, chosen []group, set settings) (passed bool) {
	err := testbed.Run(os.Stderr, func(t testbed.TB) {
		binary := testbed.Binary(t)
		if set.memoryCap > 0 {
			capped(t, binary, set.memoryCap*mib)
		}
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return false
	}
	fmt.Fprintf(out, "%s/%s, %d cores, %s.\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	if set.quick {
		fmt.Fprintln(out, "A quick run: the scenes are smaller than their targets assume.")
	}
	if set.memoryCap > 0 {
		fmt.Fprintf(out, "Each Sluice process is capped at %d MiB.\n", set.memoryCap)
	}
	head := tableHead
	if set.against != "" {
		head = comparisonHead
		fmt.Fprintf(out, "Medians of %d alternating rounds, with their ranges. The other binary is %s.\n", set.rounds, set.against)
	}
	passed = true
	for _, g := range chosen {
		fmt.Fprintf(out, "\n### %s\n\n%s", g.title, head)
		for _, s := range g.scenes {
			if ctx.Err() != nil {
				return false
			}
			for _, r := range results(ctx, s, g.limit, set) {
				fmt.Fprintln(out, r.markdown(s.name))
				passed = passed && !r.missed()
			}
		}
	}
	return passed
}

// result is a line of a table.
type result interface {
	markdown(scene string) string
	missed() bool
}

// results plays a scene once, or in rounds against the second binary.
func results(ctx context.Context, s scene, limit time.Duration, set settings) (all []result) {
	if set.against == "" {
		for _, r := range play(ctx, s, limit, set) {
			all = append(all, r)
		}
		return all
	}
	theirs := set
	theirs.binary, theirs.profileDir = set.against, ""
	for _, c := range compare(set.rounds, func(other bool) []row {
		if other {
			return play(ctx, s, limit, theirs)
		}
		return play(ctx, s, limit, set)
	}) {
		all = append(all, c)
	}
	return all
}

// play returns the scene's rows. A scene that breaks off adds one that counts as a miss.
func play(ctx context.Context, s scene, limit time.Duration, set settings) []row {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	testbed.Patience = limit / 2
	st := &stage{ctx: ctx, name: s.name, settings: set}
	err := testbed.Run(os.Stderr, func(t testbed.TB) {
		st.TB = t
		s.play(st)
	})
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", s.name, err)
		st.report(brokenOff(err))
	}
	return st.rows
}
