package providers

import (
	"net/http"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/testbed"
)

func TestHangUpClosesTheCallAndFreesItsSlot(t *testing.T) {
	t.Parallel()
	for name, begin := range map[string]func(*testing.T, rig) (call *testbed.Call, hangUp func()){
		"whole": func(_ *testing.T, r rig) (*testbed.Call, func()) {
			pending := r.BeginChat("leaves")
			return r.main.Next(), pending.HangUp
		},
		"before the first token": func(_ *testing.T, r rig) (*testbed.Call, func()) {
			stream := r.StreamChat("leaves")
			return r.main.Next(), stream.HangUp
		},
		"mid-stream": func(t *testing.T, r rig) (*testbed.Call, func()) {
			stream := r.StreamChat("leaves")
			call := r.main.Next()
			call.Token("Once")
			want(t, "text", stream.NextText(), "Once")
			return call, stream.HangUp
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t)
			call, hangUp := begin(t, r)
			next := r.BeginChat("stays")
			r.awaitDepth(t, 1)
			hangUp()
			testbed.Receive(t, "the provider's call to be closed", call.Done)
			r.main.Next().Reply("yours")
			want(t, "the next answer", next.Reply().Text(), "yours")
			want(t, "ledger", r.booked(2, "status"), "map[cancelled:1 succeeded:1]")
			want(t, "calls", len(r.main.Seen())+len(r.backup.Seen()), 2)
		})
	}
}

func TestHangUpInTheQueueNeverReachesTheProvider(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.Submit("takes the slot")
	blocker := r.main.Next()
	whole, streamed := r.BeginChat("leaves"), r.StreamChat("leaves")
	r.awaitDepth(t, 2)
	whole.HangUp()
	streamed.HangUp()
	want(t, "ledger", r.booked(2, "status"), "map[cancelled:2]")

	r.main.Handle(answerWith("yours"))
	blocker.Reply("done")
	want(t, "a later answer", r.Chat("stays").Text(), "yours")
	want(t, "calls", len(r.main.Seen()), 2)
	r.awaitDepth(t, 0)
}

func TestIdempotencyKeyOutlivesAHangUp(t *testing.T) {
	t.Parallel()
	r := start(t)
	client := r.With(api.HeaderIdempotencyKey, "once")
	first := client.BeginChat("hello")
	call := r.main.Next()
	first.HangUp()
	testbed.Eventually(t, "the edge to see the hang-up", func() bool {
		return r.Metrics().Sum("sluice_http_requests_total", `status="499"`) == 1
	})
	call.Reply("kept")
	want(t, "answer", client.Chat("hello").Want(http.StatusOK).Text(), "kept")
	want(t, "calls", len(r.main.Seen()), 1)
}
