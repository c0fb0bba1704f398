package containment

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// countReads returns how many messages of kept jobs NATS sends to the edge while do runs.
func countReads(t *testing.T, sluice *testbed.Sluice, do func()) (reads int) {
	t.Helper()
	conn := testbed.JetStream(t, sluice.NATSURL).Conn()
	replies, err := conn.SubscribeSync("sluice.inbox.edge.>")
	testbed.Check(t, "subscribe", err)
	testbed.Check(t, "flush", conn.Flush())
	do()
	testbed.Check(t, "flush", conn.Flush())
	pending, _, err := replies.Pending()
	testbed.Check(t, "count the replies", err)
	for range pending {
		msg, err := replies.NextMsg(time.Second)
		testbed.Check(t, "read a reply", err)
		if stream := msg.Header.Get("Nats-Stream"); stream == "KV_SLUICE_JOBS" || stream == "SLUICE_QUEUE" {
			reads++
		}
	}
	conn.Close()
	return reads
}

func jobIDs(jobs ...api.Job) (ids []string) {
	for _, job := range jobs {
		ids = append(ids, job.ID)
	}
	return ids
}

func TestAListReadsABoundedPartOfTheJobs(t *testing.T) {
	t.Parallel()
	const queued = 5000
	provider := testbed.NewProvider(t)
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 4"))
	client := sluice.Client()
	client.Pause(api.Pause{Priority: "low"})
	client.Pause(api.Pause{Tenant: "rare"})
	older, newer := client.Submit("runs"), client.Submit("runs too")
	provider.Next()
	provider.Next()
	waiting := submitWithInput(client)
	rare := client.Tenant("rare").Priority("high").With(api.HeaderFeature, "rare").Submit("waits")
	var submitting sync.WaitGroup
	for range 8 {
		submitting.Go(func() {
			for range queued / 8 {
				client.Priority("low").Submit("waits")
			}
		})
	}
	submitting.Wait()

	list := func(query, after string, mostReads int) (page api.JobList) {
		t.Helper()
		reads := countReads(t, sluice, func() {
			page = testbed.Decode[api.JobList](client.Get("/v1/jobs?"+query+"&after="+after), http.StatusOK)
		})
		if reads > mostReads || reads == 0 && len(page.Data) > 0 {
			t.Errorf("%s read %d messages, and may read %d", query, reads, mostReads)
		}
		return page
	}
	for query, want := range map[string][]string{
		"status=running": jobIDs(newer, older), "status=waiting": jobIDs(waiting), "status=queued&priority=high": jobIDs(rare),
		"tenant=rare": jobIDs(rare), "tenant=nobody": nil, "status=failed": nil, "status=running&priority=low": nil,
		"created_after=2999-01-01": nil,
	} {
		if page := list(query, "", queued/5); !slices.Equal(jobIDs(page.Data...), want) || page.HasMore {
			t.Errorf("%s gave %v and has_more %v, not just %v", query, jobIDs(page.Data...), page.HasMore, want)
		}
	}
	for query, want := range map[string][]string{
		"status=running&limit=1": jobIDs(newer, older), "feature=rare": jobIDs(rare), "provider=other": nil,
		"created_before=2020-01-01": nil, "status=queued&feature=rare": jobIDs(rare),
	} {
		var found []string
		for page := (api.JobList{HasMore: true}); page.HasMore; {
			page = list(query, page.LastID, queued*3/5)
			found = append(found, jobIDs(page.Data...)...)
		}
		if !slices.Equal(found, want) {
			t.Errorf("the pages of %s hold %v, not %v", query, found, want)
		}
	}
	if matched := testbed.Decode[api.Matched](client.Post("/v1/jobs/cancel?feature=rare", nil), http.StatusOK).Matched; matched != 1 {
		t.Errorf("a bulk cancel found %d jobs behind the others, not 1", matched)
	}
}

func TestAScanStopsWhenItsCallerHangsUp(t *testing.T) {
	t.Parallel()
	host := testbed.Serve(t, testbed.OneProvider(testbed.NewProvider(t).URL, ""))
	edge := strings.TrimPrefix(host.Join("edge").URL, "http://")
	host.Freeze() // while NATS stands still, no scan can finish
	defer host.Thaw()
	for _, request := range []string{"GET /v1/jobs", "GET /v1/files", "GET /v1/batches", "POST /v1/jobs/cancel", "POST /v1/jobs/retry"} {
		conn, err := net.Dial("tcp", edge)
		testbed.Check(t, "connect", err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\nContent-Length: 0\r\n\r\n", request, edge)
		// Closing only the sending half is a hang-up to the edge, and leaves its reply to be read.
		testbed.Check(t, "send and hang up", errors.Join(err, conn.(*net.TCPConn).CloseWrite()))
		status, err := bufio.NewReader(conn).ReadString('\n')
		if !strings.HasPrefix(status, "HTTP/1.1 499") {
			t.Fatalf("%s went on after the hang-up, and ended with %q (%v)", request, status, err)
		}
	}
}
