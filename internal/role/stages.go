package role

import (
	"context"
	"errors"
	"time"
)

// WindDown is how long a role has, after its grace period, to hand back or book the work that is left.
const WindDown = 3 * time.Second

// errStopping is the cause with which Stages.Grace ends.
var errStopping = errors.New("the process is stopping")

// Stages are three contexts that end one after another as a role stops.
type Stages struct {
	// Accepting ends when the role stops taking new work.
	Accepting context.Context
	// Grace ends when work under way has had its time to finish.
	Grace context.Context
	// Running ends when the role has stopped. Until then it can still write to NATS.
	Running context.Context

	stopAccepting, stopRunning context.CancelFunc
	endGrace                   context.CancelCauseFunc
}

// NewStages returns the stages of a role that is starting.
func NewStages() *Stages {
	s := new(Stages)
	s.Running, s.stopRunning = context.WithCancel(context.Background())
	s.Grace, s.endGrace = context.WithCancelCause(s.Running)
	s.Accepting, s.stopAccepting = context.WithCancel(s.Grace)
	return s
}

// BeginStop ends Accepting now. When grace ends, it calls onTimeout, ends Grace, and ends Running after WindDown.
func (s *Stages) BeginStop(grace context.Context, onTimeout func()) {
	s.stopAccepting()
	stop := context.AfterFunc(grace, func() {
		onTimeout()
		s.endGrace(errStopping)
		time.AfterFunc(WindDown, s.stopRunning)
	})
	context.AfterFunc(s.Running, func() { stop() })
}

// End ends all three stages.
func (s *Stages) End() { s.stopRunning() }
