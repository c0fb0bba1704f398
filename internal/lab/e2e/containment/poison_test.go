package containment

import (
	"net/http"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestAJobThatKillsItsWorkersFailsAndThoseBesideItSucceed(t *testing.T) {
	t.Parallel()
	forHeldAndKept(t, func(t *testing.T, ask asker) {
		const lease = time.Second
		provider := testbed.NewProvider(t)
		edge := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 16")+"jobs: {lease: 1s}", testbed.Roles("edge,recorder"))
		worker, client := edge.Join("worker"), edge.Client()
		poison, innocents := ask(client, "poison"), []func() answer{ask(client, "first"), ask(client, "second")}

		for range 3 {
			for seen := map[string]bool{}; len(seen) < 3; {
				seen[provider.Next().Prompt] = true
			}
			worker.Restart()
		}
		// The innocent calls last long enough to die once more, if the poisonous one may run beside them.
		for killed := false; !killed; {
			call := provider.Next()
			killed = call.Prompt == "poison"
			if !killed {
				time.AfterFunc(3*lease/2, func() { call.Reply("fine") })
			}
		}
		worker.Kill()
		provider.Handle(replyWith("fine"))
		worker.Restart()

		same(t, "the poisonous job's code", poison().Code, "too_many_takeovers")
		for _, innocent := range innocents {
			same(t, "an innocent job", innocent(), answer{Provider: "main", Text: "fine"})
		}
	})
}

func TestAWorkerThatIsStoppedCostsItsJobsNoTakeover(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	edge := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 16")+"timeouts: {shutdown: 50ms}", testbed.Roles("edge,recorder"))
	worker, client := edge.Join("worker"), edge.Client()
	job, call := client.Submit("kept"), client.BeginChat("held")
	for range 4 {
		provider.Next()
		provider.Next()
		worker.Stop()
		worker.Restart()
	}
	provider.Next().Reply("fine")
	provider.Next().Reply("fine")
	same(t, "the job", client.Wait(job.ID).Status, api.Succeeded)
	call.Reply().Want(http.StatusOK)
	same(t, "takeovers", client.Metrics().Sum("sluice_takeovers_total")+worker.Client().Metrics().Sum("sluice_takeovers_total"), 0)
}
