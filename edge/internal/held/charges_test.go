package held

import (
	"testing"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

func TestEachLostCallIsChargedOnce(t *testing.T) {
	frame := func(f subjects.Frame) event { return event{kind: frameReceived, frame: &f} }
	silence, hangUp := event{kind: timerFired}, event{kind: stopRequested, why: lifecycle.ErrCancelled}
	checks := frame(subjects.Frame{Kind: subjects.FrameCheck, Leg: 1})
	reported := new(subjects.Steps).With(subjects.Step{Provider: targetA.Provider, Model: targetA.Model, Usage: &subjects.Consumption{CostUSD: new(10.0)}})
	answers := frame(subjects.Frame{Kind: subjects.FrameEnd, Leg: 1, N: 1, Ending: &subjects.Ending{Attempts: 1, Usage: subjects.Consumption{CostUSD: new(100.0)}}})
	for name, row := range map[string]struct {
		events []event
		steps  int
		cost   float64
	}{
		"silence":                      {[]event{silence}, 1, 7},
		"silence, then a hang-up":      {[]event{silence, hangUp}, 1, 7},
		"silence, then a next call":    {[]event{silence, checks}, 2, 14},
		"silence, then an answer":      {[]event{silence, checks, answers}, 1, 107},
		"silence, then another target": {[]event{silence, frame(*blockedFrame(1, "")), hangUp}, 2, 7},
		"a worker that stopped and reported": {[]event{
			frame(subjects.Frame{Kind: subjects.FrameAgain, Progress: &subjects.Progress{Steps: reported}, Interrupted: true}), hangUp,
		}, 1, 10},
	} {
		s, _ := play(newState(targetA, targetB), event{kind: started})
		priced := *s.cfg
		priced.Providers = map[string]config.Provider{targetA.Provider: {Models: map[string]config.Model{targetA.Model: {Price: &config.Price{Input: 1e6}}}}}
		s.cfg, s.job.InputTokens = &priced, 7
		now := epoch.Add(s.cfg.Jobs.Lease)
		for _, e := range row.events {
			e.now = now
			s, _ = step(s, e)
		}
		booked := s.journalEntry(now)
		if cost := booked.Steps.Total(booked.CostUSD); len(booked.Steps.List) != row.steps || *cost != row.cost {
			t.Errorf("after %s: $%v is booked, with the steps %+v", name, *cost, booked.Steps.List)
		}
	}
}
