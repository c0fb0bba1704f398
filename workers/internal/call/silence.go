package call

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-llm/sluice/subjects"
)

// A call hangs once its provider has sent nothing for leastHang, and for twice as long as any recent call to that
// endpoint that then got an answer. So a model that always thinks for a minute does not seem to hang.
const (
	leastHang = 10 * time.Second
	// slowMemory is how long a slow answer counts as recent.
	slowMemory = 10 * time.Minute
	// Callers can make up model names, so both lists of endpoints have a bound.
	maxSlowEndpoints    = 1024
	maxHangingEndpoints = 64
)

// silence is how long a call has been waiting for its provider. Heartbeats read it.
type silence struct {
	// endpoint is set before since first is.
	endpoint subjects.Endpoint
	// since is in Unix nanoseconds. It is zero while the call is not waiting for the provider.
	since atomic.Int64
}

func (s *silence) begin() { s.since.Store(time.Now().UnixNano()) }

func (s *silence) length() time.Duration {
	since := s.since.Load()
	if since == 0 {
		return 0
	}
	return time.Since(time.Unix(0, since))
}

// endSilence notes that the call waits no longer. answered is set if that is because the provider sent something.
func (c *Call) endSilence(answered bool) {
	if length := c.silence.length(); answered && length > leastHang/2 {
		c.runner.slowest.note(c.silence.endpoint, length)
	}
	c.silence.since.Store(0)
}

// slowAnswers has each endpoint's longest recent silence that ended in an answer.
type slowAnswers struct {
	mu         sync.Mutex
	byEndpoint map[subjects.Endpoint]slowAnswer
}

type slowAnswer struct {
	length time.Duration
	at     time.Time
}

func (s *slowAnswers) note(endpoint subjects.Endpoint, length time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byEndpoint == nil {
		s.byEndpoint = map[subjects.Endpoint]slowAnswer{}
	}
	maps.DeleteFunc(s.byEndpoint, func(_ subjects.Endpoint, slow slowAnswer) bool { return time.Since(slow.at) > slowMemory })
	slow, known := s.byEndpoint[endpoint]
	if length > slow.length && (known || len(s.byEndpoint) < maxSlowEndpoints) {
		s.byEndpoint[endpoint] = slowAnswer{length, time.Now()}
	}
}

// explain reports whether a recent answer took about that long.
func (s *slowAnswers) explain(endpoint subjects.Endpoint, length time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	slow := s.byEndpoint[endpoint]
	return length < 2*slow.length && time.Since(slow.at) <= slowMemory+length
}

// Describe adds to a heartbeat the calls that hang, and the messages whose calls still wait for their permits.
func (r *Runner) Describe(heartbeat *subjects.Heartbeat) {
	hanging := map[subjects.Endpoint]subjects.Hanging{}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.byID {
		if c.early.Load() && c.message != nil {
			heartbeat.Early = append(heartbeat.Early, c.message.Seq)
		}
		length := c.silence.length()
		if length < leastHang || r.slowest.explain(c.silence.endpoint, length) {
			continue
		}
		sum, listed := hanging[c.silence.endpoint]
		if listed || len(hanging) < maxHangingEndpoints {
			hanging[c.silence.endpoint] = subjects.Hanging{Endpoint: c.silence.endpoint, Calls: sum.Calls + 1, Longest: max(sum.Longest, length)}
		}
	}
	for _, sum := range hanging {
		heartbeat.Hanging = append(heartbeat.Hanging, sum)
	}
}
