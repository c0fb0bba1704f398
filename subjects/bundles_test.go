package subjects_test

import (
	"bytes"
	"fmt"
	"strconv"
	"sync"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natstest"
	"github.com/sluice-llm/sluice/subjects"
)

func TestBundledFramesArriveWholeAndInEachCallsOrder(t *testing.T) {
	const calls, frames = 20, 200
	event := func(call string, n int) []byte {
		size := 1
		if n%50 == 25 { // too large to be bundled
			size = 1000
		}
		return bytes.Repeat(fmt.Appendf(nil, "data: %s %d\n\n", call, n), size)
	}
	bus, edge := natstest.Bus(t), subjects.NewID("edge")
	var mu sync.Mutex
	received, total := map[string][][]byte{}, 0
	stop, err := bus.ListenAsEdge(edge, func(frame *subjects.Frame) subjects.Ruling {
		mu.Lock()
		defer mu.Unlock()
		if frame.Kind != subjects.FrameData || frame.N != len(received[frame.Call])+1 || frame.Job != "job"+frame.Call || frame.Leg != 2 || frame.Worker != "worker" {
			t.Errorf("after %d frames came %+v", len(received[frame.Call]), frame)
		}
		received[frame.Call], total = append(received[frame.Call], bytes.Clone(frame.Data)), total+1
		return subjects.Ruling{}
	})
	must(t, err)
	defer stop()

	bundler := bus.NewBundler()
	var sending sync.WaitGroup
	for i := range calls {
		sending.Go(func() {
			for call, n := strconv.Itoa(i), 1; n <= frames; n++ {
				frame := subjects.Frame{Kind: subjects.FrameData, Job: "job" + call, Leg: 2, Worker: "worker", Call: call, N: n, Data: event(call, n)}
				if err := bundler.Send(edge, frame); err != nil {
					t.Error(err)
				}
			}
		})
	}
	sending.Wait()
	testbed.Eventually(t, "the last frames, which nothing flushes", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return total == calls*frames
	})
	for call, all := range received {
		for i, data := range all {
			if !bytes.Equal(data, event(call, i+1)) {
				t.Fatalf("frame %d of call %s is %.100q", i+1, call, data)
			}
		}
	}
}
