package webhooks

import (
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// echoing is the configuration of a provider whose answer is the prompt, and of these webhooks.
func echoing(t *testing.T, entries ...string) string {
	provider := testbed.NewProvider(t)
	provider.Handle(func(call *testbed.Call) { call.Reply(call.Prompt) })
	return testbed.OneProvider(provider.URL, "rpm: 600000") + webhooks(entries...)
}

func webhooks(entries ...string) string { return "webhooks:\n" + strings.Join(entries, "") }

func always(status int) func(testbed.Delivery, http.ResponseWriter) int {
	return func(testbed.Delivery, http.ResponseWriter) int { return status }
}

// endJobs returns the ids of that many jobs, once they have ended.
func endJobs(client *testbed.Client, count int) (ids []string) {
	for range count {
		ids = append(ids, client.Submit("hello").ID)
	}
	for _, id := range ids {
		client.Wait(id)
	}
	return ids
}

// awaitStatus waits until the named webhook's entry in status is as wanted.
func awaitStatus(t *testing.T, client *testbed.Client, name, what string, holds func(api.WebhookStatus) bool) (found api.WebhookStatus) {
	t.Helper()
	testbed.Eventually(t, "status to show "+what, func() bool {
		all := client.Status().Webhooks
		i := slices.IndexFunc(all, func(w api.WebhookStatus) bool { return w.Name == name })
		if i >= 0 {
			found = all[i]
		}
		return i >= 0 && holds(found)
	})
	return found
}

func awaitEmpty(t *testing.T, client *testbed.Client, name string) api.WebhookStatus {
	t.Helper()
	return awaitStatus(t, client, name, "no backlog", func(w api.WebhookStatus) bool { return w.Backlog == 0 })
}

// wantSubjects wants one event about each of the ids, and no other.
func wantSubjects(t *testing.T, events []testbed.Delivery, ids ...string) {
	t.Helper()
	var got []string
	for _, event := range events {
		got = append(got, event.Data("id").Str)
	}
	slices.Sort(got)
	if want := slices.Sorted(slices.Values(ids)); !slices.Equal(got, want) {
		t.Errorf("got %d events, want %d:\n%v\n%v", len(got), len(want), got, want)
	}
}

func reload(t *testing.T, sluice *testbed.Sluice, config string) {
	t.Helper()
	reloads := func() float64 {
		return sluice.Client().Metrics().Sum("sluice_config_reloads_total", `result="succeeded"`)
	}
	before := reloads()
	sluice.Reconfigure(config)
	sluice.Signal(syscall.SIGHUP)
	testbed.Eventually(t, "the reload", func() bool { return reloads() > before })
}
