package providers

import (
	"net/http"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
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

func TestHangUpBeforeARetryEndsTheJob(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	client := testbed.Serve(t, testbed.OneProvider(provider.URL, "")+"retry: {cap: 1h}").Client()
	pending := client.BeginChat("leaves")
	provider.Next().Status(http.StatusServiceUnavailable, map[string]string{"Retry-After": "3600"}, overloaded)
	testbed.Eventually(t, "the retry to be planned", func() bool { return client.Metrics().Sum("sluice_retries_total") == 1 })
	pending.HangUp()
	want(t, "status", client.Usage(1, "status")[0].Group("status"), "cancelled")
	want(t, "calls", len(provider.Seen()), 1)
}

func TestExpiryClosesARunningCall(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t)
		ended := ask(r.With(api.HeaderExpiresIn, "3"), "too slow")
		testbed.Receive(t, "the provider's call to be closed", r.main.Next().Done)
		want(t, "code", ended().Code, api.JobExpired.Name)
		want(t, "ledger", r.booked(1, "status"), "map[expired:1]")
		want(t, "calls to backup", len(r.backup.Seen()), 0)
	})
}
