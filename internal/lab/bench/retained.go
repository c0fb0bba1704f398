package main

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/embedded"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
)

// shrinkTime is how long after their end jobs are measured at the latest. It leaves a scene under a minute.
const shrinkTime = 30 * time.Second

// awaitFewer waits until a stream has at most that many messages, or for shrinkTime.
func (s *stage) awaitFewer(js jetstream.JetStream, name string, messages int) (took time.Duration) {
	for start := time.Now(); ; s.sleep(500 * time.Millisecond) {
		if s.messagesIn(js, name) <= messages || time.Since(start) > shrinkTime {
			return time.Since(start)
		}
	}
}

func (s *stage) awaitStatesRemoved(js jetstream.JetStream, endedJobs int) {
	s.awaitFewer(js, "KV_SLUICE_JOBS", 2*endedJobs+1) // records, answers and a keeper's place
}

func (s *stage) messagesIn(js jetstream.JetStream, name string) int {
	stream, err := js.Stream(context.Background(), name)
	testbed.Check(s, "read "+name, err)
	return int(stream.CachedInfo().State.Msgs)
}

// randomToken is a space and two to four letters. Such text compresses worse than any language.
func randomToken(random *rand.Rand) string {
	token := []byte{' '}
	for range 2 + random.IntN(3) {
		token = append(token, "abcdefghijklmnopqrstuvwxyz"[random.IntN(26)])
	}
	return string(token)
}

func folderBytes(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error { // files vanish meanwhile
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

// endedStreams counts all that NATS has on disk, so the jobs' records, outcomes and whole answers too.
func endedStreams(s *stage) {
	const events = 1000
	streams := sized(s, 64, 16)
	provider := testbed.NewProvider(s)
	var calls atomic.Uint64
	provider.Handle(func(call *testbed.Call) {
		random := rand.New(rand.NewPCG(calls.Add(1), 0))
		for range events {
			call.Token(randomToken(random))
			time.Sleep(5 * time.Millisecond)
		}
		call.Reply()
	})
	g := s.serve(testbed.OneProvider(provider.URL, "concurrency: 64"))
	store, client := filepath.Join(g.DataDir, embedded.StoreDir), g.Client()
	before, ids, text := folderBytes(store), make([]string, streams), 0
	for i := range ids {
		ids[i] = client.Submit("bench", `"stream":true`).ID
	}
	for _, id := range ids {
		client.Wait(id)
		text += len(client.Result(id).Text())
	}
	took := s.awaitFewer(testbed.JetStream(s, g.NATSURL), "SLUICE_CHUNKS", 0)
	stored := folderBytes(store) - before
	for _, id := range ids[:8] {
		if testbed.Text(client.Stream(http.MethodGet, "/v1/jobs/"+id+"/stream", nil).Rest()) != client.Result(id).Text() {
			s.Fatalf("the stream of %s is not its answer", id)
		}
	}
	s.report(row{
		measure: "Disk for an ended kept stream, as a multiple of its text", value: float64(stored) / float64(text), unit: multiple,
		detail: fmt.Sprintf("%d KiB for %d, %.0f s after the end", stored/kib, text/kib, took.Seconds()), must: atMost(15), aim: atMost(4),
	})
}

const inBytes unit = "%.0f bytes"

// collectorRoom is how far Go lets a heap grow between collections, as a multiple of what is live.
const collectorRoom = 2

// endedJobs measures what a server holds for as long as the jobs are retained. Its resident memory would be mostly
// caches of recent writes, which take minutes to lapse.
func endedJobs(s *stage) {
	jobs := sized(s, 20_000, 5000)
	nats := natscluster.Start(s, natscluster.Options{Nodes: 1})
	g := s.serve(testbed.OneProvider(s.provider(), ""), testbed.NATS(nats.URL()))
	c, js := s.caller(g.URL), testbed.JetStream(s, nats.URL())
	s.drive(connections, upTo(jobs), func(i int) error { return c.keep(kilobyteOrder(i)) })
	s.awaitStatesRemoved(js, jobs)
	keys := s.messagesIn(js, "KV_SLUICE_JOBS") + s.messagesIn(js, "SLUICE_OUTCOMES")
	g.Stop()
	nats.Nodes[0].Stop()
	live := float64(s.indexBytes(nats.Nodes[0])) / float64(jobs)
	s.report(row{
		measure: "NATS memory for each ended job that is retained", value: collectorRoom * live, unit: inBytes,
		detail: fmt.Sprintf("%.0f live, in %.1f keys", live, float64(keys)/float64(jobs)), must: atMost(850), aim: atMost(600),
	})
}

// indexBytes starts a stopped server with every allocation profiled, and adds up what it keeps of its streams' indexes.
func (s *stage) indexBytes(server *natscluster.Node) (total int) {
	profiler := testbed.FreeAddress(s)
	_, port, _ := net.SplitHostPort(profiler)
	process := testbed.Start(s, []string{"GODEBUG=memprofilerate=1"}, natscluster.Binary(s), "--config", server.ConfigPath, "--profile", port)
	process.WaitReady(server.MonitorURL() + "/healthz")
	profile := testbed.NewClient(s, "http://"+profiler).Get("/debug/pprof/heap?gc=1&debug=1").Want(http.StatusOK)
	_, samples, _ := strings.Cut(string(profile.Body), "\n")
	for sample := range strings.SplitSeq(samples, "\n\n") {
		var objects, bytes int
		if _, err := fmt.Sscanf(sample, "%d: %d", &objects, &bytes); err == nil && strings.Contains(sample, ".recoverFullState") {
			total += bytes
		}
	}
	if total == 0 {
		s.Fatalf("the server's heap profile shows no index being read")
	}
	return total
}
