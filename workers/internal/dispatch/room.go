package dispatch

import (
	"maps"
	"time"

	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/call"
	"github.com/sluice-llm/sluice/workers/internal/limiter"
)

const (
	// lookAgainAfter is how long jobs that wait for memory are left unpulled, unless there is room. A pull then
	// shows whether new jobs have come, which may be smaller.
	lookAgainAfter = 500 * time.Millisecond
	// roomCheck is how often the dispatcher asks whether there is room. That costs no pull.
	roomCheck = 20 * time.Millisecond
)

// roomWaits are a dispatcher's tenants and priorities whose jobs wait for memory.
type roomWaits map[roomWaiter]roomWait

type roomWaiter struct{ tenant, priority string }

type roomWait struct {
	hasRoom func() bool
	until   time.Time
}

func (w roomWaits) of(user limiter.User) (_ roomWait, waits bool) {
	wait, found := w[roomWaiter{user.Tenant, user.Priority.Name}]
	return wait, found && time.Now().Before(wait.until)
}

// blocks reports whether a pull for the user would only bring a job that finds no room.
func (w roomWaits) blocks(user limiter.User) bool {
	wait, waits := w.of(user)
	return waits && !wait.hasRoom()
}

// waitForRoom hands back a job that found no memory. If there are jobs behind it that no worker has seen, it steps
// aside for them. Otherwise the lane stays as it is until there is room.
func (d *dispatcher) waitForRoom(message *call.Message, job *subjects.Job) {
	now, waiter := time.Now(), roomWaiter{job.Tenant, d.node.Config().RunsAt(job.Priority).Name}
	maps.DeleteFunc(d.roomWaits, func(other roomWaiter, wait roomWait) bool { return other == waiter || now.After(wait.until) })
	if message.Left > 0 {
		d.postponeFor(message, lookAgainAfter)
		return
	}
	d.roomWaits[waiter] = roomWait{hasRoom: d.group.calls.RoomCheck(job), until: now.Add(lookAgainAfter)}
	d.HandBack(message, 0)
}
