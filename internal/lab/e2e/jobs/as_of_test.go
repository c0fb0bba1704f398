package jobs

import (
	"net/http"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestABulkActionAsOfADryRunTakesOnlyWhatWasCounted(t *testing.T) {
	sluice, provider := start(t, "concurrency: 1", "")
	client := sluice.Client()
	count := func(action, query string, want int) (asOf string) {
		counted := testbed.Decode[api.Matched](client.Post("/v1/jobs/"+action+"?dry_run=true"+query, nil), http.StatusOK)
		equal(t, "counted for "+action+query, counted.Matched, want)
		return "as_of=" + counted.AsOf + query
	}
	first, second := client.Submit("fail"), client.Submit("second")
	call := provider.Next()
	running, all, failed := count("cancel", "&status=running", 1), count("cancel", "&provider=main", 2), count("retry", "", 0)

	echo(call)
	provider.Next()
	late := client.Submit("late")
	client.Wait(first.ID)
	equal(t, "cancelled of those that were running", bulk(client, "cancel", running), 0)
	equal(t, "retried of those that had failed", bulk(client, "retry", failed), 0)
	equal(t, "cancelled of those that were there", bulk(client, "cancel", all), 1)
	equal(t, "the job that had started since", client.Job(second.ID).Status, api.Cancelled)
	equal(t, "the job that came later has ended", client.Job(late.ID).Status.Ended(), false)

	equal(t, "retried", bulk(client, "retry", count("retry", "", 1)), 1)
	count("retry", "", 0)
	equal(t, "the retry's original", client.Job(client.Job(first.ID).RetriedAs).RetryOf, first.ID)
	refused(t, client.Post("/v1/jobs/cancel?as_of=yesterday", nil), api.InvalidRequest, "as_of")
}
