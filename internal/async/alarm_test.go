package async

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnAlarmRingsOnceAtTheTimeThatWasSetLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, rings := time.Now(), make(chan time.Duration, 10)
		alarm := NewAlarm(10*time.Second, func() { rings <- time.Since(start) })
		for _, move := range []struct{ at, after int64 }{
			{4, 10}, {12, 10}, // put off twice
			{30, 60}, {31, 2}, // brought forward
			{40, 5}, {41, int64(never / time.Second)}, {50, 1}, // held past its timer
			{60, 5},
		} {
			time.Sleep(time.Duration(move.at)*time.Second - time.Since(start))
			alarm.Set(time.Duration(move.after) * time.Second)
		}
		alarm.Stop()
		time.Sleep(time.Hour)
		var got []float64
		for len(rings) > 0 {
			got = append(got, (<-rings).Seconds())
		}
		if want := []float64{22, 33, 51}; !slices.Equal(got, want) {
			t.Errorf("rang at %v s, want %v", got, want)
		}
	})
}
