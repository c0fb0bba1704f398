package main

import (
	"reflect"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/lab/chaos/history"
)

func TestSeedDecidesTheSchedule(t *testing.T) {
	if !reflect.DeepEqual(schedule(1, time.Minute), schedule(1, time.Minute)) {
		t.Error("one seed gave two schedules")
	}
	if reflect.DeepEqual(schedule(1, time.Minute), schedule(2, time.Minute)) {
		t.Error("two seeds gave one schedule")
	}
}

func TestEveryScheduleKillsAndFreezesEachRoleInTurn(t *testing.T) {
	for seed := range uint64(200) {
		length := shortestLoad + time.Duration(seed)*time.Second/2
		done := map[history.Fault]bool{}
		for _, track := range schedule(seed, length) {
			free := calm
			for _, fault := range track {
				if fault.Start < free || fault.End <= fault.Start || fault.End > length {
					t.Fatalf("seed %d: %+v is not within %v to %v", seed, fault, free, length)
				}
				free, done[history.Fault{Action: fault.Action, Role: fault.Role}] = fault.End, true
			}
		}
		for role := range processes {
			if !done[history.Fault{Action: history.Kill, Role: role}] || !done[history.Fault{Action: history.Freeze, Role: role}] {
				t.Fatalf("seed %d spares %s", seed, role)
			}
		}
	}
}
