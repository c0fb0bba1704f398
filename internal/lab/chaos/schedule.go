package main

import (
	"math/rand/v2"
	"time"

	"github.com/sluice-llm/sluice/internal/lab/chaos/history"
)

const (
	// calm is the time without faults at the start of the load.
	calm = time.Second
	// round is about how long it takes to play every kind of fault once.
	round = 23 * time.Second
	// Faults last from well under a lease to well over one.
	shortestFault, longestFault = lease / 6, 3 * lease / 2
)

// The streams whose leaders are targets.
var busyStreams = []string{queueStream, outcomesStream, "KV_SLUICE_JOBS", "KV_SLUICE_QUOTAS", "SLUICE_USAGE", "SLUICE_CHUNKS"}

// schedule draws the faults for a load of that length, as tracks that are played at the same time.
// Faults within a track never overlap, so NATS keeps its quorum.
func schedule(seed uint64, length time.Duration) [][]history.Fault {
	rng := rand.New(rand.NewPCG(seed, 1))
	on := func(action history.Action, role history.Role) history.Fault {
		fault := history.Fault{Action: action, Role: role, Index: rng.IntN(processes[role])}
		if role == history.NATS && (action == history.Kill || rng.IntN(2) == 0) {
			fault.LeaderOf = busyStreams[rng.IntN(len(busyStreams))]
		}
		return fault
	}
	stop := func(role history.Role) []history.Fault {
		return []history.Fault{on(history.Kill, role), on(history.Freeze, role)}
	}
	var tracks [6][]history.Fault
	rounds := max(1, (length-calm)/round)
	span := (length - calm) / rounds
	for start := range rounds {
		for i, faults := range [len(tracks)][]history.Fault{
			stop(history.NATS), stop(history.Postgres), stop(history.Recorder), stop(history.Edge),
			append(stop(history.Worker), on(history.Kill, history.Worker)),
			{on(history.Cut, history.Edge), on(history.Cut, history.Worker), on(history.Delay, []history.Role{history.Edge, history.Worker}[rng.IntN(2)])},
		} {
			tracks[i] = append(tracks[i], spread(rng, faults, calm+start*span, span)...)
		}
	}
	return tracks[:]
}

// spread shuffles the faults and gives each a time within its own part of the span.
func spread(rng *rand.Rand, faults []history.Fault, start, span time.Duration) []history.Fault {
	rng.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	slot := span / time.Duration(len(faults))
	for i := range faults {
		lasts := min(slot*3/4, shortestFault+time.Duration(rng.Int64N(int64(longestFault-shortestFault))))
		faults[i].Start = start + time.Duration(i)*slot + time.Duration(rng.Int64N(int64(slot-lasts)))
		faults[i].End = faults[i].Start + lasts
	}
	return faults
}
