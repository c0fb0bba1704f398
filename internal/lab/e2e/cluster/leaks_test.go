package cluster

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestAnUnreachableProviderGivesNoSecretAway(t *testing.T) {
	t.Parallel()
	sluice := testbed.Serve(t, fmt.Sprintf(`
providers:
  main:
    base_url: "http://user:hush-password@%s/hush-path/v1?token=hush-query"
    api_key: hush-key
    headers: {X-Secret: hush-header}
retry: {max_attempts: 2, base: 1ms}
log: {level: debug}
`, testbed.FreeAddress(t)))
	client := sluice.Client()
	job := client.Submit("hello")
	wantStatus(t, client, job.ID, api.Failed)
	replies := []testbed.Reply{client.Chat("hello").Want(http.StatusBadGateway), client.Chat("hello", `"stream":true`), client.Result(job.ID)}
	client.Usage(3)
	for _, path := range []string{"/v1/jobs/" + job.ID, "/v1/jobs", "/v1/events", "/v1/status", "/v1/usage?group_by=provider", "/metrics"} {
		replies = append(replies, client.Get(path).Want(http.StatusOK))
	}
	replies = append(replies, client.Get("/v1/models"))
	sluice.Stop()

	shown := sluice.Logs()
	for _, reply := range replies {
		shown += fmt.Sprintln(reply.Header, string(reply.Body))
	}
	for line := range strings.Lines(shown) {
		if strings.Contains(line, "hush") {
			t.Errorf("a secret shows in %s", line)
		}
	}
}

// inParallel runs count steps on a few goroutines.
func inParallel(count int, step func(i int)) {
	const goroutines = 8
	var group sync.WaitGroup
	for first := range goroutines {
		group.Go(func() {
			for i := first; i < count; i += goroutines {
				step(i)
			}
		})
	}
	group.Wait()
}

func TestNewModelNamesAndPathsAddNoMetricSeries(t *testing.T) {
	t.Parallel()
	// Each model that matches the pattern is a quota of its own, up to a cap.
	client := testbed.Serve(t, strings.Replace(testbed.OneProvider(echoing(t).URL, ""), `"*"`, `"known-*"`, 1)).Client()
	send := func(from, count int) testbed.Metrics {
		inParallel(count, func(i int) {
			switch name := fmt.Sprint("novel", from+i); {
			case i%50 == 0:
				client.Model("known-"+name).Tenant(name).With(api.HeaderFeature, name).Chat("hello").Want(http.StatusOK)
			case i%2 == 0:
				client.Model(name).Chat("hello").Want(http.StatusNotFound)
			default:
				client.Get("/" + name).Want(http.StatusNotFound)
			}
		})
		client.Metrics() // a scrape counts itself only afterwards
		return client.Metrics()
	}
	few, many := send(0, 100), send(100, 10_000)
	// A few gauges come and go with the queue.
	if len(many) > len(few)+20 {
		t.Errorf("%d series grew to %d", len(few), len(many))
	}
	for series := range many {
		if strings.Contains(series, "novel") {
			t.Fatalf("a caller's text is in %s", series)
		}
	}
}

func TestTenantsOnReusedConnectionsKeepTheirOwnJobsAndUsage(t *testing.T) {
	t.Parallel()
	const tenants, each = 20, 10
	client := testbed.Serve(t, testbed.OneProvider(echoing(t).URL, unlimited)).Client()
	// All names have one length, so that a reused buffer would give another valid one.
	name := func(kind string, i int) string { return fmt.Sprintf("%s-%03d", kind, i) }
	as := func(i int) *testbed.Client {
		return client.Tenant(name("tenant", i%tenants)).With(api.HeaderFeature, name("feature", i%tenants))
	}
	ids := make([]string, tenants*each)
	inParallel(len(ids), func(i int) {
		ids[i] = as(i).Submit(name("kept", i)).ID
		if got := as(i).Chat(name("held", i)).Text(); got != name("held", i) {
			t.Errorf("call %d answered %q", i, got)
		}
	})
	for i, id := range ids {
		wantAnswer(t, client, id, name("kept", i))
		if job := client.Job(id); job.Tenant != name("tenant", i%tenants) || job.Feature != name("feature", i%tenants) {
			t.Errorf("job %d belongs to %s and %s", i, job.Tenant, job.Feature)
		}
	}
	client.Usage(2 * len(ids))
	rows := client.Get("/v1/usage?group_by=tenant,feature").Get("data").Array()
	for _, row := range rows {
		if row.Get("requests").Int() != 2*each || row.Get("feature").Str != strings.Replace(row.Get("tenant").Str, "tenant", "feature", 1) {
			t.Errorf("a row is %s", row)
		}
	}
	if len(rows) != tenants {
		t.Errorf("%d rows, want %d", len(rows), tenants)
	}
}
