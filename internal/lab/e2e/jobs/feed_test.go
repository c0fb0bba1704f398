package jobs

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestFeedGivesEachOutcomeOnceAcrossACrash(t *testing.T) {
	sluice, _ := startEcho(t, "jobs: {lease: 2s}\n")
	const total = 3000
	client, ids := sluice.Client(), make([]string, total)
	prompt := func(i int) string { return fmt.Sprint([]string{"fail ", "a ", "b ", "c ", "d "}[i%5], i) }
	client.Pause(api.Pause{})
	spread(t, total, 16, func(i int) { ids[i] = client.Submit(prompt(i)).ID })
	client.Resume(api.Pause{})

	seen, after := map[string]api.Job{}, ""
	readUpTo := func(count int) {
		for len(seen) < count {
			page := feed(client, "limit=250&timeout=300&after="+after)
			for _, job := range page.Data {
				if _, twice := seen[job.ID]; twice {
					t.Fatalf("%s came twice", job.ID)
				}
				seen[job.ID] = job
			}
			after = page.Next
		}
	}
	readUpTo(total / 3)
	sluice.Restart()
	client = sluice.Client()
	readUpTo(total)
	equal(t, "events after the last", len(feed(client, "timeout=0&after="+after).Data), 0)
	for i, id := range ids {
		if job := seen[id]; i%5 == 0 {
			equal(t, "status", job.Status, api.Failed)
		} else if job.Response == nil {
			t.Fatalf("no answer in %+v", job)
		} else {
			equal(t, "the answer", testbed.Reply{Body: job.Response.Body}.Text(), prompt(i))
		}
	}
}

func TestFeedWaitsAndKeepsToItsTenantInOrderOfEnds(t *testing.T) {
	sluice, _ := startEcho(t, keys)
	acme, rival := sluice.Client().Key("acme-key"), sluice.Client().Key("rival-key")
	empty := feed(acme, "timeout=0")
	waiting := acme.Begin(http.MethodGet, "/v1/events?timeout=300&after="+empty.Next, nil)
	awaitWaiters(t, acme, 1)
	rivals, early := finished(rival, "theirs"), withInputs(acme, "{{a}}", "a")
	late := finished(acme, "ours")
	page := testbed.Decode[api.Events](waiting.Reply(), http.StatusOK)
	equal(t, "the first page", idsOf(page.Data), late.ID)
	cancel(acme, early.ID)
	equal(t, "the second page", idsOf(feed(acme, "after="+page.Next).Data), early.ID)
	equal(t, "the admin's feed", idsOf(feed(acme.Key("admin-key"), "").Data), idsOf([]api.Job{rivals, late, early}))

	for _, cursor := range []string{"7", "c1-1-1", page.Next + "x", "c1-999-1-1", "%00"} {
		refused(t, acme.Get("/v1/events?after="+cursor), api.InvalidCursor, "after")
	}
	refused(t, acme.Get("/v1/events?limit=0"), api.InvalidRequest, "limit")
	refused(t, acme.Get("/v1/events?tenant=rival"), api.ForbiddenTenant, "rival")
}
