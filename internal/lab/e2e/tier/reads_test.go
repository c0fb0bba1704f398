package tier

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// countRequests counts, from now on, the requests to NATS on a subject that match.
func (r *rig) countRequests(subject string, matches func(request gjson.Result) bool) *atomic.Int64 {
	var count atomic.Int64
	conn := testbed.JetStream(r.t, r.sluice.NATSURL).Conn()
	_, err := conn.Subscribe(subject, func(msg *nats.Msg) {
		if matches(gjson.ParseBytes(msg.Data)) {
			count.Add(1)
		}
	})
	testbed.Check(r.t, "subscribe", err)
	testbed.Check(r.t, "flush", conn.Flush())
	return &count
}

// countFirstJobsReads counts the scans of a batch lane that begin at the queue's first message.
func (r *rig) countFirstJobsReads() *atomic.Int64 {
	return r.countRequests("$JS.API.DIRECT.GET.SLUICE_QUEUE", func(request gjson.Result) bool {
		return request.Get("seq").Int() == 1 && strings.Contains(request.Get("next_by_subj").Str, "batch")
	})
}

func TestARefusalDoesNotReadTheJobsOfOpenBatchesAgain(t *testing.T) {
	r := start(t, setup{alone: true})
	reads := r.countFirstJobsReads()
	jobs := submit(r.Client, "sent")
	r.awaitRemote("open")
	var refusals atomic.Int64
	r.always(func(w http.ResponseWriter, request *http.Request, pass http.Handler) {
		if request.Method == http.MethodPost && strings.HasSuffix(request.URL.Path, "/files") && refusals.Add(1) <= 3 {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		pass.ServeHTTP(w, request)
	})
	before := reads.Load()
	jobs["refused"] = r.Submit("refused").ID
	testbed.Eventually(t, "a second batch", func() bool { return r.provider.Stats().Batch.Made == 2 })
	if after := reads.Load(); before == 0 || after != before {
		t.Errorf("the first job was read %d times before the refusals, and %d in all", before, after)
	}
	r.finish()
	r.wantAnswers(jobs)
}

func TestAWaitingJobIsNotReadAtEverySurvey(t *testing.T) {
	r := start(t, setup{})
	reads := r.countFirstJobsReads()
	r.Pause(api.Pause{})
	jobs := submit(r.Client, "waiting")
	testbed.Eventually(t, "a survey", func() bool { return reads.Load() > 0 })
	counts := r.countRequests("$JS.API.STREAM.INFO.SLUICE_QUEUE", func(gjson.Result) bool { return true })
	testbed.Eventually(t, "the queue to be counted for further surveys", func() bool { return counts.Load() >= 15 })
	if got := reads.Load(); got != 1 {
		t.Errorf("the job was read %d times", got)
	}
	r.Resume(api.Pause{})
	r.finish()
	r.wantAnswers(jobs)
}
