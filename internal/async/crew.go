package async

import "time"

// crewIdle is how long a goroutine waits for more work.
const crewIdle = 100 * time.Millisecond

// Crew runs each task on a goroutine of its own, and uses one again that has just finished. Its stack has grown
// already, which saves a short task several copies of it.
type Crew struct{ tasks chan func() }

// NewCrew returns a Crew with no goroutines yet.
func NewCrew() Crew { return Crew{tasks: make(chan func())} }

// Go starts a task, and never waits.
func (c Crew) Go(task func()) {
	select {
	case c.tasks <- task:
	default:
		go c.work(task)
	}
}

func (c Crew) work(task func()) {
	idle := time.NewTimer(crewIdle)
	for {
		task()
		idle.Reset(crewIdle)
		select {
		case task = <-c.tasks:
		case <-idle.C:
			return
		}
	}
}
