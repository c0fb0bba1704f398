package providers

import (
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const mebibyte = 1 << 20

// prose never repeats itself, so that parts which change places are noticed.
func prose(size int) string {
	var text strings.Builder
	for i := 0; text.Len() < size; i++ {
		text.WriteString(strconv.Itoa(i) + " é" + strings.Repeat("word ", 20))
	}
	return text.String()
}

func TestLargePromptAndAnswerArriveWhole(t *testing.T) {
	prompt, answer := prose(10*mebibyte), prose(5*mebibyte)
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t)
		ended := ask(r.Client, prompt)
		call := r.main.Next()
		want(t, "the prompt is whole", call.Prompt == prompt, true)
		call.Reply(answer)
		want(t, "the answer is whole", ended().Text == answer, true)
	})
}

func TestLargePromptSurvivesFallback(t *testing.T) {
	prompt := prose(2 * mebibyte)
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t)
		ended := ask(r.Client, prompt)
		unavailable(r.main.Next())
		unavailable(r.backup.Next())
		call := r.backup.Next()
		want(t, "the prompt is whole", call.Prompt == prompt, true)
		call.Reply("saved")
		want(t, "outcome", ended(), outcome{Provider: "backup", Attempts: 3, Text: "saved"})
	})
}

func TestLargeEventArrivesWhole(t *testing.T) {
	text := prose(2 * mebibyte)
	everyStream(t, func(t *testing.T, r rig, stream *testbed.Stream) {
		go r.main.Next().Reply(text, "end")
		want(t, "the event is whole", stream.NextText() == text, true)
		want(t, "the rest", testbed.Text(stream.Rest()), "end")
	})
}

// The provider writes as fast as it may. What it gets rid of while nobody reads lies in buffers: the
// sockets' and Sluice's. So the bound on the former is one on Sluice's memory too.
func TestStalledReaderSlowsTheProvider(t *testing.T) {
	t.Parallel()
	const eventSize, bound = 64 << 10, 64 * mebibyte
	r := start(t)
	stream := r.StreamChat("hello")
	call, text := r.main.Next(), strings.Repeat("x", eventSize)
	var sent atomic.Int64
	var enough atomic.Bool
	go func() {
		for !enough.Load() && !isClosed(call.Done) {
			call.Raw(textEvent(text))
			sent.Add(eventSize)
		}
		call.Reply("end")
	}()
	stream.Head().Want(http.StatusOK)

	// Only time shows that nothing moves. A slow machine ends this early, which cannot fail the test.
	for before := int64(-1); before != sent.Load(); time.Sleep(500 * time.Millisecond) {
		if before = sent.Load(); before > bound {
			t.Fatalf("the provider has sent %d MiB that nobody reads", before/mebibyte)
		}
	}
	enough.Store(true)
	got := testbed.Text(stream.Rest())
	want(t, "bytes of text", int64(len(got)), sent.Load()+int64(len("end")))
}

func TestAnswerAboveMaxBodyFailsAtOnce(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t, "jobs: {max_body: 64KiB}")
		r.main.Handle(answerWith(prose(65 << 10)))
		want(t, "outcome", ask(r.Client, "hello")(), outcome{Provider: "main", Attempts: 1, Code: "answer_too_large"})
	})
}
