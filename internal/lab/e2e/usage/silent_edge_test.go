package usage

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/subjects"
)

// awaitOfferTakenBack waits until the journal has dropped the entry of a call that is now queued.
// An empty journal is not enough, since it is also empty before that entry is written.
func awaitOfferTakenBack(t *testing.T, js jetstream.JetStream) {
	t.Helper()
	testbed.Eventually(t, "the journal to be written and emptied", func() bool {
		journal, err := js.Stream(t.Context(), "SLUICE_JOURNAL")
		return err == nil && journal.CachedInfo().State.LastSeq > 0 && journal.CachedInfo().State.Msgs == 0
	})
}

// writtenOffCall queues a held call, silences its edge, and waits until a worker has given the call up.
func writtenOffCall(t *testing.T, silence func(*testbed.Process)) (admin *testbed.Client, edge *testbed.Sluice, call *testbed.Pending) {
	sluice, _ := serve(t, "jobs: {lease: 3s}\n")
	admin, edge = sluice.Client(), sluice.Join("edge")
	js := testbed.JetStream(t, sluice.NATSURL)
	admin.Post("/v1/pause", api.Pause{Provider: "backup"}).Want(http.StatusOK)
	call = edge.Client().BeginChat("hi")
	testbed.Eventually(t, "the call to be queued", func() bool { return admin.Depth() == 1 })
	awaitOfferTakenBack(t, js)
	silence(edge.Process)
	admin.Post("/v1/resume", api.Pause{Provider: "backup"}).Want(http.StatusOK)
	testbed.AwaitEmpty(t, js, "SLUICE_QUEUE")
	return admin, edge, call
}

func wantOnlyRow(t *testing.T, admin *testbed.Client, status api.JobStatus) {
	t.Helper()
	equal(t, "requests", settled(t, admin, 1).Requests, 1)
	equal(t, "the status", *report(admin, "group_by=status")[0].Status, fmt.Sprint(status))
}

func TestADeadEdgesQueuedCallIsBookedAsCancelled(t *testing.T) {
	t.Parallel()
	admin, _, _ := writtenOffCall(t, (*testbed.Process).Kill)
	wantOnlyRow(t, admin, api.Cancelled)
	wantTokens(t, admin, false)
}

func TestAnEdgeThatOnlyStalledBooksItsOwnCall(t *testing.T) {
	t.Parallel()
	admin, edge, call := writtenOffCall(t, (*testbed.Process).Freeze)
	edge.Thaw()
	call.Reply().Want(http.StatusServiceUnavailable)
	wantOnlyRow(t, admin, api.Failed)
}

func wantTokens(t *testing.T, admin *testbed.Client, estimated bool) {
	t.Helper()
	row := settled(t, admin, 1)
	if row.Requests != 1 || (row.InputTokens > 0) != estimated || (row.EstimatedRequests > 0) != estimated {
		t.Errorf("booked %+v with %d estimates; a call may have started: %t", sumsOf(row), row.EstimatedRequests, estimated)
	}
}

func TestADeadEdgesCallIsEstimatedIfItHadLeftTheQueueAndItsWorkerDiedToo(t *testing.T) {
	t.Parallel()
	sluice, provider := serve(t, "jobs: {lease: 3s}\n", testbed.Roles("edge,recorder"))
	provider.Handle(nil)
	admin, edge, js := sluice.Client(), sluice.Join("edge"), testbed.JetStream(t, sluice.NATSURL)
	edge.Client().BeginChat("hi")
	awaitOfferTakenBack(t, js)
	worker := sluice.Join("worker")
	provider.Next()
	testbed.AwaitJournal(t, js, "an entry with tokens", func(e subjects.UsageEvent) bool { return e.InputTokens > 0 })
	edge.Kill()
	worker.Kill()
	sluice.Join("worker")
	wantTokens(t, admin, true)
}
