package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const (
	eventEvery = 50 * time.Millisecond
	// rampTime is the time over which the streams begin. Delays count from twice that.
	rampTime = time.Second
	// stallEvery says which readers read nothing until the provider is done.
	stallEvery = 20
)

var streamedBody = append([]byte(`{"stream":true,`), chatBody("bench", 256, 100_000)[1:]...)

// audience is many streams at once, whose tokens are the times at which the provider wrote them.
type audience struct {
	streams int
	length  time.Duration
}

// stamps is how many timestamps a stream has. The marker and the echo come before them.
func (a audience) stamps() int { return int(a.length / eventEvery) }

// manyStreams lasts long enough for each third to span a whole cycle of the garbage collector.
func manyStreams(s *stage) {
	a := audience{streams: sized(s, 1000, 200), length: sized(s, 30*time.Second, 4500*time.Millisecond)}
	provider := s.provider("--interval", eventEvery.String(), "--answer-tokens", strconv.Itoa(a.stamps()+2), "--timestamps")
	directDelays, directLost := a.listen(s, provider)
	if directLost > 0 {
		s.Fatalf("%d events were lost without Sluice", directLost)
	}

	g := s.serveWarmed(testbed.OneProvider(provider, ""))
	memory := make([]float64, 30)
	var sampling sync.WaitGroup
	defer sampling.Wait()
	sampling.Go(func() {
		for i := range memory {
			s.sleep(a.length / 30)
			memory[i] = float64(g.RSS()) / mib
		}
	})
	delays, lost := a.listen(s, g.URL)
	sampling.Wait()

	middle, last := slices.Max(memory[10:20]), slices.Max(memory[20:])
	p99, directP99 := quantile(delays, 0.99), quantile(directDelays, 0.99)
	s.report(
		row{
			measure: fmt.Sprintf("%d streams of 20 events a second, one reader in %d stalled: events lost", a.streams, stallEvery),
			value:   float64(lost), unit: count, detail: fmt.Sprint("of ", a.streams*a.stamps()), must: exactly(0),
		},
		row{
			measure: "Growth of peak memory, from the streams' middle third to their last", value: 100 * (last/middle - 1),
			unit: percent, detail: fmt.Sprintf("%.0f to %.0f MiB", middle, last), must: atMost(10), nearZero: true,
		},
		row{
			measure: "Delay added to an event at p99", value: p99 - directP99, unit: milliseconds,
			detail: fmt.Sprintf("%.1f and %.1f ms", p99, directP99), must: atMost(30), aim: atMost(5),
		},
	)
	g.profile(s.name, func(time.Duration) { a.listen(s, g.URL) })
	g.Stop()
	// The first release added 58 ms on the machine that the bound of 30 is from.
	s.besideRelease("That delay", atMost(30.0/58), func(released *stage) (float64, string) {
		delays, _ := a.listen(s, released.serveWarmed(testbed.OneProvider(provider, "")).URL)
		ours, theirs := max(0, p99-directP99), max(0, quantile(delays, 0.99)-directP99)
		return ours / theirs, fmt.Sprintf("%.1f and %.1f ms", ours, theirs)
	})
}

// listen returns the delays in milliseconds that the attentive readers saw, and the events that any missed.
func (a audience) listen(s *stage, url string) (delays []float64, lost int) {
	start := time.Now()
	var mu sync.Mutex
	s.drive(a.streams, upTo(a.streams), func(i int) error {
		time.Sleep(rampTime * time.Duration(i) / time.Duration(a.streams))
		stream, err := s.begin(http.MethodPost, url+testbed.ChatPath, streamedBody)
		if err != nil {
			return err
		}
		stalled := i%stallEvery == 0
		if stalled {
			time.Sleep(a.length)
		}
		return stream.read(func(body io.Reader) error {
			heard := readStamps(body, start.Add(2*rampTime))
			mu.Lock()
			defer mu.Unlock()
			lost += heard.lost(a.stamps())
			if !stalled {
				delays = append(delays, heard.delays...)
			}
			return nil
		})
	})
	return delays, lost
}

// hearing is what one reader got.
type hearing struct {
	inOrder, outOfOrder int
	done                bool
	delays              []float64
}

// lost counts an event that is repeated or out of order too, and a missing end.
func (h hearing) lost(sent int) int {
	lost := max(sent-h.inOrder, h.outOfOrder)
	if !h.done {
		lost++
	}
	return lost
}

// readStamps reads a stream until it ends or breaks, and keeps the delays of events written after from.
func readStamps(body io.Reader, from time.Time) (h hearing) {
	var previous int64
	for lines := bufio.NewScanner(body); lines.Scan(); {
		h.done = h.done || string(lines.Bytes()) == "data: [DONE]"
		_, content, _ := bytes.Cut(lines.Bytes(), []byte(`"content":" `))
		digits, _, found := bytes.Cut(content, []byte(`"`))
		if !found {
			continue
		}
		stamp, err := strconv.ParseInt(string(digits), 10, 64)
		switch {
		case err != nil:
		case stamp <= previous:
			h.outOfOrder++
		default:
			h.inOrder, previous = h.inOrder+1, stamp
			if written := time.Unix(0, stamp); written.After(from) {
				h.delays = append(h.delays, inMilliseconds(time.Since(written)))
			}
		}
	}
	return h
}
