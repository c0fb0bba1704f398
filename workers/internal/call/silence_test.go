package call

import (
	"slices"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/subjects"
)

func TestACallHangsOnlyIfItsEndpointIsUsuallyFaster(t *testing.T) {
	quick, thinker := subjects.Endpoint{Provider: "main", Model: "quick"}, subjects.Endpoint{Provider: "main", Model: "thinker"}
	r := &Runner{byID: map[string]*Call{}}
	silentFor := func(endpoint subjects.Endpoint, length time.Duration) *Call {
		c := &Call{runner: r, silence: silence{endpoint: endpoint}}
		c.silence.since.Store(time.Now().Add(-length).UnixNano())
		r.byID[subjects.NewID("call")] = c
		return c
	}
	hanging := func() (models []string) {
		var heartbeat subjects.Heartbeat
		r.Describe(&heartbeat)
		for _, sum := range heartbeat.Hanging {
			models = append(models, slices.Repeat([]string{sum.Endpoint.Model}, sum.Calls)...)
		}
		return slices.Sorted(slices.Values(models))
	}

	silentFor(thinker, time.Minute).endSilence(true)
	silentFor(quick, time.Hour).endSilence(false) // a time-out excuses nothing
	silentFor(quick, time.Second)
	silentFor(quick, time.Minute)
	silentFor(quick, 2*time.Minute)
	silentFor(thinker, 90*time.Second)
	if got, want := hanging(), []string{"quick", "quick"}; !slices.Equal(got, want) {
		t.Errorf("calls to %q hang, want %q", got, want)
	}
	silentFor(thinker, 3*time.Minute)
	if got, want := hanging(), []string{"quick", "quick", "thinker"}; !slices.Equal(got, want) {
		t.Errorf("calls to %q hang, want %q", got, want)
	}
}
