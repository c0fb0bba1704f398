package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lab/chaos/history"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// playAll plays the tracks side by side.
func (r *rig) playAll(ctx context.Context, start history.Time, tracks [][]history.Fault) []history.Fault {
	played := make([][]history.Fault, len(tracks))
	var playing sync.WaitGroup
	for i, track := range tracks {
		playing.Go(func() { played[i] = r.play(ctx, start, track) })
	}
	playing.Wait()
	return slices.SortedFunc(slices.Values(slices.Concat(played...)), func(a, b history.Fault) int { return cmp.Compare(a.Start, b.Start) })
}

// play carries out one track, whose times count from the start of the load, and returns what it did when.
func (r *rig) play(ctx context.Context, start history.Time, track []history.Fault) (played []history.Fault) {
	for _, fault := range track {
		lasts := fault.End - fault.Start
		if !async.Sleep(ctx, start+fault.Start-r.clock.now()) {
			break
		}
		if fault.LeaderOf != "" {
			fault.Index = slices.Index(r.nats.Nodes, r.nats.Leader(fault.LeaderOf))
		}
		fault.Start = r.clock.now()
		undo := r.inflict(fault)
		async.Sleep(ctx, lasts)
		undo()
		fault.End = r.clock.now()
		played = append(played, fault)
	}
	return played
}

func (r *rig) inflict(fault history.Fault) (undo func()) {
	switch {
	case fault.Role == history.Postgres && fault.Action == history.Kill:
		r.postgres.Kill()
		return r.postgres.Start
	case fault.Role == history.Postgres:
		r.postgres.Freeze()
		return r.postgres.Thaw
	case fault.Action == history.Cut:
		return r.sluices[fault.Role][fault.Index].links.cut(r.t)
	case fault.Action == history.Delay:
		return r.sluices[fault.Role][fault.Index].links.delay(r.t)
	}
	process := r.process(fault.Role, fault.Index)
	r.wantRunning(fault.Role, fault.Index)
	if fault.Action == history.Kill {
		process.Kill()
		return process.Restart
	}
	process.Freeze()
	return process.Thaw
}

func (r *rig) process(role history.Role, index int) *testbed.Process {
	if role == history.NATS {
		return r.nats.Nodes[index].Process
	}
	return r.sluices[role][index].Process
}

func (r *rig) wantRunning(role history.Role, index int) {
	if process := r.process(role, index); !process.Running() {
		r.t.Fatalf("%s exited by itself, with code %d", processName(role, index), process.ExitCode())
	}
}

func processName(role history.Role, index int) string { return fmt.Sprintf("%s-%d", role, index+1) }
