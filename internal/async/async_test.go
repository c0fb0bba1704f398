package async

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestGoNeverWaitsForAGoroutine(t *testing.T) {
	for range 2 { // the second round finds some that are warm
		var running, ended sync.WaitGroup
		running.Add(2 * maxWarm)
		ended.Add(2 * maxWarm)
		for range 2 * maxWarm {
			Go(func() { running.Done(); running.Wait(); ended.Done() })
		}
		ended.Wait()
	}
}

func TestSleepEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if !Sleep(ctx, time.Second) || Sleep(ctx, time.Hour) || Sleep(ctx, 0) {
			t.Error("only the first sleep ends before its context")
		}
	})
}
