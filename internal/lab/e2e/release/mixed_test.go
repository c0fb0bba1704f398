package release

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/fixture"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestReleasedAndNewProcessesServeOneCluster(t *testing.T) {
	t.Parallel()
	// The first process makes the streams, and the first edge or recorder the ledger's tables.
	releasedFirst := []string{"released edge", "released recorder", "released worker", "new worker", "new recorder", "new edge"}
	newFirst := slices.Clone(releasedFirst)
	slices.Reverse(newFirst)
	for _, c := range []struct {
		name      string
		processes []string
		limits    limits
	}{
		{"a released edge with a new worker", []string{"released edge", "new worker", "new recorder"}, limits{rpm: 6000, concurrency: 3}},
		{"a new edge with a released worker", []string{"new edge", "released worker", "released recorder"}, limits{rpm: 6000, concurrency: 3}},
		{"both share a concurrency", releasedFirst, limits{rpm: 600000, concurrency: 3}},
		{"both share a rate", newFirst, limits{rpm: 1200, concurrency: 100}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			cluster := startMixedCluster(t, c.limits, c.processes)
			began := time.Now()
			prompts := cluster.round("large", fixture.LargeText, 1)
			testbed.Eventually(t, "each worker to take each kind of call, and each recorder to book one", func() bool {
				prompts = append(prompts, cluster.round(fmt.Sprint(len(prompts)), "", 6)...)
				return t.Failed() || cluster.allTookPart()
			})
			cluster.wantBookedOnce(len(prompts))
			wantCalledOnce(t, cluster.provider, prompts)
			cluster.wantWithinLimits(began)
		})
	}
}

// kinds are the ways to get an answer. A kept job is handed to one edge and collected from the next.
var kinds = map[string]func(edge, next *testbed.Client, prompt string) (answer string){
	"whole": func(edge, _ *testbed.Client, prompt string) string {
		return edge.Chat(prompt).Want(http.StatusOK).Text()
	},
	"streamed": func(edge, _ *testbed.Client, prompt string) string {
		return testbed.Text(edge.StreamChat(prompt).Rest())
	},
	"kept": func(edge, next *testbed.Client, prompt string) string {
		job := edge.Submit(prompt)
		next.Wait(job.ID)
		return next.Result(job.ID).Want(http.StatusOK).Text()
	},
	"kept and streamed": func(edge, next *testbed.Client, prompt string) string {
		job := edge.Submit(prompt, `"stream":true`)
		return testbed.Text(next.Stream(http.MethodGet, "/v1/jobs/"+job.ID+"/stream", nil).Rest())
	},
	"kept with an input": func(edge, next *testbed.Client, prompt string) string {
		job := edge.SubmitJob(api.Submission{URL: testbed.ChatPath, Body: edge.ChatBody("{{text}}"), Inputs: []string{"text"}})
		next.Do(http.MethodPut, "/v1/jobs/"+job.ID+"/inputs/text", prompt).Want(http.StatusOK)
		edge.Wait(job.ID)
		return edge.Result(job.ID).Want(http.StatusOK).Text()
	},
}

// round makes a number of calls of each kind on each edge, all at once, and returns their prompts.
func (c *mixedCluster) round(name, padding string, each int) (prompts []string) {
	var callers sync.WaitGroup
	for kind, ask := range kinds {
		for i := range each * len(c.edges) {
			prompt := fmt.Sprintf("%s: %s-%d.%s", kind, name, i, padding)
			prompts = append(prompts, prompt)
			callers.Go(func() {
				if got := ask(c.edges[i%len(c.edges)], c.edges[(i+1)%len(c.edges)], prompt); got != prompt {
					c.t.Errorf("%.40q was answered with %.40q", prompt, got)
				}
			})
		}
	}
	callers.Wait()
	return prompts
}

func (c *mixedCluster) allTookPart() bool {
	taken := map[[2]string]bool{}
	for _, call := range c.provider.Seen() {
		kind, _, _ := strings.Cut(call.Prompt, ":")
		taken[[2]string{call.Header.Get("Authorization"), kind}] = true
	}
	return len(taken) == c.workers*len(kinds) && !slices.ContainsFunc(c.recorders, func(recorder *testbed.Client) bool {
		return recorder.Metrics().Sum("sluice_recorder_events_total") == 0
	})
}

func (c *mixedCluster) wantBookedOnce(calls int) {
	c.edges[0].Usage(calls)
	// Once these are empty, nothing is left that could be booked a second time.
	for _, stream := range []string{"SLUICE_QUEUE", "SLUICE_JOURNAL", "SLUICE_USAGE"} {
		testbed.AwaitEmpty(c.t, c.js, stream)
	}
	for _, edge := range c.edges {
		rows, want := edge.Usage(calls, "status"), int64(calls)
		if row := rows[0]; len(rows) != 1 || row.Group("status") != string(api.Succeeded) ||
			row.Requests != want || row.Attempts != want || row.OutputTokens != piecesPerAnswer*want {
			c.t.Errorf("%d calls were booked as %+v", calls, rows)
		}
	}
}

// wantWithinLimits holds however slow the machine is: a delay only makes a call later.
func (c *mixedCluster) wantWithinLimits(began time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.mostOpen > c.limits.concurrency {
		c.t.Errorf("%d calls were open at once, and the limit is %d", c.mostOpen, c.limits.concurrency)
	}
	for before, call := range c.provider.Seen() {
		since := call.At.Sub(began)
		if allowed := (since + burst).Minutes() * float64(c.limits.rpm); float64(before) > allowed {
			c.t.Fatalf("call %d came after %v, at %d a minute", before+1, since, c.limits.rpm)
		}
	}
}
