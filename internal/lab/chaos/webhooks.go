package main

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lab/chaos/history"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const (
	// The receiver fails one request in refuseEvery, and is gone for a while.
	refuseEvery                 = 50
	receiverLeaves, receiverOut = 6 * time.Second, 4 * time.Second
)

// receiver is the run's webhook. A nil one stands for none.
type receiver struct{ *testbed.Receiver }

func startReceiver(t testbed.TB) *receiver {
	r := &receiver{testbed.NewReceiver(t)}
	var requests atomic.Int64
	r.Answer(func(testbed.Delivery, http.ResponseWriter) int {
		if requests.Add(1)%refuseEvery == 0 {
			return http.StatusInternalServerError
		}
		return http.StatusNoContent
	})
	return r
}

func (r *receiver) config() string {
	if r == nil {
		return ""
	}
	return "webhooks:\n" + r.Entry("chaos")
}

func (r *receiver) playOutage(ctx context.Context) {
	if r != nil && async.Sleep(ctx, receiverLeaves) {
		r.Stop()
		async.Sleep(ctx, receiverOut)
		r.Start()
	}
}

func (r *receiver) history() *history.Webhooks {
	if r == nil {
		return nil
	}
	got := new(history.Webhooks)
	for _, try := range r.Tries() {
		if try.Type == "job.ended" {
			delivery := history.Delivery{Event: try.ID, JobID: try.Data("id").Str, Status: api.JobStatus(try.Data("status").Str), Accepted: try.Accepted}
			got.Deliveries = append(got.Deliveries, delivery)
		}
	}
	return got
}
