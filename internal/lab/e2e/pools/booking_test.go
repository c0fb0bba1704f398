package pools

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/subjects"
)

// startPriced starts a pool whose only member, east, charges a dollar for each input token of its model "own".
func startPriced(t *testing.T, roles string) (*testbed.Sluice, *testbed.Provider) {
	t.Parallel()
	east := testbed.NewProvider(t)
	return testbed.Serve(t, fmt.Sprintf(`
providers: {east: {base_url: %s/v1, limits: {concurrency: 1}, models: {own: {price: {input: 1000000, output: 0}}}}}
pools: {fleet: {members: [{provider: east, model: own}]}}
jobs: {lease: 2s}
`+onlyThePool, east.URL), testbed.Roles(roles)), east
}

func wantBookedToEast(t *testing.T, client *testbed.Client, requests int) {
	t.Helper()
	rows := client.Usage(requests, "provider", "model")
	row := rows[0]
	if len(rows) != 1 || *row.Provider != "east" || *row.Model != "own" || row.InputTokens == 0 || row.CostUSD != float64(row.InputTokens) {
		t.Errorf("the ledger has %s", client.Get("/v1/usage?group_by=provider,model").Body)
	}
}

func TestAHeldCallWhoseWorkerDiesIsBookedToItsMember(t *testing.T) {
	t.Parallel()
	for name, queued := range map[string]bool{"offered": false, "queued": true} {
		t.Run(name, func(t *testing.T) {
			sluice, east := startPriced(t, "edge,recorder")
			client, requests := sluice.Client(), 1
			worker := sluice.Join("worker")
			var ahead *testbed.Call
			if queued {
				client.BeginChat("holds the slot")
				ahead, requests = east.Next(), 2
			}
			pending := client.With(api.HeaderExpiresIn, "6").BeginChat("hi")
			if queued {
				testbed.Eventually(t, "the call to be queued", func() bool { return client.Depth() == 1 })
				ahead.Reply("ok")
			}
			east.Next()
			awaitEntryForEast(t, sluice)
			worker.Kill()
			if member := pending.Reply().Want(http.StatusGatewayTimeout).Header.Get(api.HeaderProvider); member != "east" {
				t.Errorf("the reply names %q", member)
			}
			wantBookedToEast(t, client, requests)
		})
	}
}

func TestAHeldCallWhoseEdgeAndWorkerDieIsBookedToItsMember(t *testing.T) {
	sluice, east := startPriced(t, "edge,recorder")
	both := sluice.Join("edge,worker")
	both.Client().StreamChat("hi")
	east.Next()
	awaitEntryForEast(t, sluice)
	both.Kill()
	sluice.Join("worker")
	wantBookedToEast(t, sluice.Client(), 1)
}

func awaitEntryForEast(t *testing.T, sluice *testbed.Sluice) {
	t.Helper()
	js := testbed.JetStream(t, sluice.NATSURL)
	testbed.AwaitJournal(t, js, "an entry that names east", func(e subjects.UsageEvent) bool { return e.Provider == "east" })
}

func TestAKeptJobNamesItsMemberWhileItRunsAndWhenItIsStopped(t *testing.T) {
	sluice, east := startPriced(t, "edge,worker,recorder")
	client := sluice.Client()
	want := func(id string, status api.JobStatus, provider string) {
		t.Helper()
		if job := client.Job(id); job.Status != status || job.Provider != provider {
			t.Errorf("the job is %s at %s, want %s at %s", job.Status, job.Provider, status, provider)
		}
	}
	cancelled := client.Submit("is cancelled").ID
	east.Next()
	want(cancelled, api.Running, "east")
	expires := client.With(api.HeaderExpiresIn, "6").Submit("expires").ID
	want(expires, api.Queued, "@fleet")
	client.Post("/v1/jobs/"+cancelled+"/cancel", nil).Want(http.StatusOK)
	want(cancelled, api.Cancelled, "east")

	throttled := east.Next()
	client.Pause(api.Pause{Provider: "east"})
	throttled.Status(http.StatusTooManyRequests, map[string]string{"Retry-After": "1"}, `{}`)
	testbed.Eventually(t, "the job to be back in its pool", func() bool { return client.Job(expires).Provider == "@fleet" })
	client.Resume(api.Pause{Provider: "east"})
	east.Next()
	client.Wait(expires)
	want(expires, api.Expired, "east")
	wantBookedToEast(t, client, 2)
}
