package containment

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// Under tightMemory each part has room for one largePrompt at a time.
const tightMemory = "memory: {max_bodies: 16MiB}\njobs: {max_body: 4MiB}\n"

var largePrompt, longPrompt = strings.Repeat("large ", 500_000), strings.Repeat("long ", 20_000)

// A stream keeps the room for its request until the provider's headers come, and other calls only for a second.
const keepsRoom = `"stream":true`

func serveWithMemory(t *testing.T, limits, memory string) (*testbed.Client, *testbed.Provider) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	return testbed.Serve(t, testbed.OneProvider(provider.URL, limits)+memory).Client(), provider
}

func replyWithLength(call *testbed.Call) { call.Reply(fmt.Sprint(len(call.Prompt))) }

func wantLength(t *testing.T, reply testbed.Reply, prompt string) {
	t.Helper()
	if got := reply.Want(http.StatusOK).Text(); got != fmt.Sprint(len(prompt)) {
		t.Errorf("the provider got %s bytes of a prompt of %d", got, len(prompt))
	}
}

func awaitMemory(t *testing.T, c *testbed.Client, metric, part string, atLeast int) {
	t.Helper()
	testbed.Eventually(t, fmt.Sprint(metric, " of ", part, " to reach ", atLeast), func() bool {
		return c.Metrics().Sum("sluice_memory_"+metric, `part="`+part+`"`) >= float64(atLeast)
	})
}

func awaitAllRoomBack(t *testing.T, c *testbed.Client) {
	t.Helper()
	testbed.Eventually(t, "all room to be given back", func() bool { return c.Metrics().Sum("sluice_memory_used_bytes") == 0 })
}

// sendRaw writes a request of the tenant "greedy" in the background, and reads nothing.
func sendRaw(t *testing.T, c *testbed.Client, route, rest string) net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(c.URL, "http://"))
	testbed.Check(t, "connect", err)
	t.Cleanup(func() { conn.Close() })
	testbed.Check(t, "set a deadline", conn.SetDeadline(time.Now().Add(testbed.Patience)))
	go fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\n%s: greedy\r\n%s", route, api.HeaderTenant, rest)
	return conn
}

func TestAStalledUploadGivesWayToAnotherTenant(t *testing.T) {
	for name, framing := range map[string]string{
		"announced": "Content-Length: %d\r\n\r\n%s",
		"chunked":   "Transfer-Encoding: chunked\r\n\r\n%x\r\n%s",
	} {
		t.Run(name, func(t *testing.T) {
			c, provider := serveWithMemory(t, "", tightMemory)
			provider.Handle(replyWithLength)
			body := c.ChatBody(largePrompt)
			stalled := sendRaw(t, c, "POST "+testbed.ChatPath, fmt.Sprintf(framing, len(body), body[:len(body)-1]))
			awaitMemory(t, c, "used_bytes", "reading", len(body))

			wantLength(t, c.Tenant("greedy").Chat(longPrompt), longPrompt)
			awaitMemory(t, c, "used_bytes", "reading", len(body)) // the small call took nothing from the upload
			unannounced := io.MultiReader(bytes.NewReader(body))
			wantLength(t, c.Tenant("quiet").Post(testbed.ChatPath, unannounced), largePrompt)

			reply, err := http.ReadResponse(bufio.NewReader(stalled), nil)
			testbed.Check(t, "read the refusal", err)
			defer reply.Body.Close()
			text, _ := io.ReadAll(reply.Body)
			if reply.StatusCode != api.MemoryFull.Status || !bytes.Contains(text, []byte(api.MemoryFull.Name)) || reply.Header.Get("Retry-After") == "" {
				t.Errorf("the stalled upload got %d %s with %v", reply.StatusCode, text, reply.Header)
			}
			awaitAllRoomBack(t, c)
		})
	}
}

func TestLargeJobsWaitForRoomWithoutAPermit(t *testing.T) {
	c, provider := serveWithMemory(t, "concurrency: 2", tightMemory)
	jobs := []api.Job{c.Submit(largePrompt, keepsRoom), c.Submit(largePrompt), c.Submit(largePrompt)}
	held := c.BeginChat(largePrompt)
	first := provider.Next()
	awaitMemory(t, c, "waiting", "sending", 1)

	small := c.BeginChat(longPrompt)
	replyWithLength(provider.Next())
	wantLength(t, small.Reply(), longPrompt)
	testbed.Eventually(t, "status to show the wait", func() bool {
		use := c.Status().Processes[0].Memory
		return use.Waiting > 0 && use.UsedBytes > int64(len(largePrompt)) && use.LimitBytes == 16<<20
	})

	provider.Handle(replyWithLength)
	replyWithLength(first)
	wantLength(t, held.Reply(), largePrompt)
	for _, job := range jobs {
		c.Wait(job.ID)
		wantLength(t, c.Result(job.ID), largePrompt)
	}
	awaitAllRoomBack(t, c)
}

func TestOpenCallsHoldNoRoomForTheirRequests(t *testing.T) {
	c, provider := serveWithMemory(t, "", tightMemory)
	for _, prompt := range []string{largePrompt, longPrompt} {
		body := c.ChatBody(prompt, `"stream":true`)
		sendRaw(t, c, "POST "+testbed.ChatPath, fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body))
		provider.Next().Token("unread")
		c.Submit(prompt)
		provider.Next()
	}
	awaitAllRoomBack(t, c)
	for _, call := range provider.Seen() {
		replyWithLength(call)
	}
}

func TestAJobWhoseBodyWasDroppedIsRetriedAndMovedWhole(t *testing.T) {
	t.Parallel()
	first, second := testbed.NewProvider(t), testbed.NewProvider(t)
	c := testbed.Serve(t, fmt.Sprintf(`
providers: {first: {base_url: %s/v1}, second: {base_url: %s/v1}}
models: {"*": [{provider: first}, {provider: second}]}
retry: {max_attempts: 2, base: 10ms, cap: 20ms}
`, first.URL, second.URL)).Client()
	second.Handle(replyWithLength)
	job, held := c.Submit(longPrompt), c.BeginChat(longPrompt)
	calls := []*testbed.Call{first.Next(), first.Next()}
	testbed.Eventually(t, "the bodies to be dropped", func() bool { return c.Metrics().Sum("sluice_memory_used_bytes", `part="sending"`) == 0 })
	fail := func(call *testbed.Call) {
		if call.Prompt != longPrompt {
			t.Errorf("an attempt had %d bytes of the prompt", len(call.Prompt))
		}
		call.Status(http.StatusInternalServerError, nil, "{}")
	}
	first.Handle(fail)
	fail(calls[0])
	fail(calls[1])
	wantLength(t, held.Reply(), longPrompt)
	c.Wait(job.ID)
	wantLength(t, c.Result(job.ID), longPrompt)
}

func TestJobsThatWaitForRoomAreLeftInTheQueue(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, "")+tightMemory)
	c := sluice.Client()
	c.Submit(largePrompt, keepsRoom)
	first := provider.Next()
	conn, err := nats.Connect(sluice.NATSURL)
	testbed.Check(t, "connect", err)
	defer conn.Close()
	handBacks, err := conn.SubscribeSync("$JS.EVENT.ADVISORY.CONSUMER.MSG_NAKED.>")
	testbed.Check(t, "subscribe", errors.Join(err, conn.Flush()))

	job := c.Submit(largePrompt)
	began := time.Now()
	for range 4 {
		_, err := handBacks.NextMsg(testbed.Patience)
		testbed.Check(t, "wait for a hand-back", err)
	}
	if took := time.Since(began); took < time.Second {
		t.Errorf("the job was pulled four times in %v", took)
	}
	provider.Handle(replyWithLength)
	replyWithLength(first)
	c.Wait(job.ID)
}

func TestHeldCallsOfFourTimesTheBoundAreAllAnswered(t *testing.T) {
	c, provider := serveWithMemory(t, "", "memory: {max_bodies: 4MiB}\njobs: {max_body: 1MiB}\n")
	provider.Handle(replyWithLength)
	c.Pause(api.Pause{})
	calls := make([]*testbed.Pending, 16<<20/len(longPrompt))
	for i := range calls {
		calls[i] = c.BeginChat(longPrompt)
	}
	testbed.Eventually(t, "all calls to be queued", func() bool { return c.Depth() == len(calls) })
	if used := c.Metrics().Sum("sluice_memory_used_bytes"); used == 0 || used > 1<<20 {
		t.Errorf("the waiting calls hold %.0f bytes, want some, and at most a quarter of the bound", used)
	}
	c.Resume(api.Pause{})
	for _, call := range calls {
		wantLength(t, call.Reply(), longPrompt)
	}
	awaitAllRoomBack(t, c)
}

func TestUnreadAnswersGiveWayToAnotherTenant(t *testing.T) {
	// The answer is more than a socket's buffers take, and there is room for two.
	answer := strings.Repeat("answer ", 2_000_000)
	c, provider := serveWithMemory(t, "", "memory: {max_bodies: 80MiB}\njobs: {max_body: 16MiB}\n")
	provider.Handle(func(call *testbed.Call) { call.Reply(answer) })
	job, body := c.Tenant("greedy").Submit("hello"), c.ChatBody("hello")
	c.Wait(job.ID)
	unread := []net.Conn{sendRaw(t, c, "GET /v1/jobs/"+job.ID, "\r\n")}
	awaitMemory(t, c, "used_bytes", "answering", len(answer))
	unread = append(unread, sendRaw(t, c, "POST "+testbed.ChatPath, fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body)))
	testbed.Eventually(t, "both answers to be held", func() bool {
		return int(c.Metrics().Sum("sluice_memory_used_bytes", `part="answering"`))/len(answer) == 2
	})

	if c.Result(job.ID).Text() != answer {
		t.Error("the stored result, which is streamed, is not whole")
	}
	if c.Tenant("quiet").Chat("hello").Want(http.StatusOK).Text() != answer {
		t.Error("the quiet tenant's answer is not whole")
	}
	cutOff := 0
	for _, conn := range unread {
		reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
		testbed.Check(t, "read a reply's head", err)
		if _, err := io.Copy(io.Discard, reply.Body); err != nil {
			cutOff++
		}
		reply.Body.Close()
	}
	if cutOff != 1 {
		t.Errorf("%d of the unread answers were cut off, want one", cutOff)
	}
	awaitAllRoomBack(t, c)
}

func TestAKeptStreamTooLongToHoldStillHasItsWholeAnswer(t *testing.T) {
	c, provider := serveWithMemory(t, "", "memory: {max_bodies: 4MiB}\njobs: {max_body: 1MiB}\n")
	job, call := c.Submit("hello", `"stream":true`), provider.Next()
	call.Token(longPrompt)
	awaitMemory(t, c, "used_bytes", "holding", len(longPrompt))
	for range 14 {
		call.Token(longPrompt)
	}
	awaitAllRoomBack(t, c)
	call.Reply("end")
	c.Wait(job.ID)
	if got := c.Result(job.ID).Text(); got != strings.Repeat(longPrompt, 15)+"end" {
		t.Errorf("the answer has %d bytes", len(got))
	}
}

func TestLargeInputsAndBatchLinesRunUnderATightBound(t *testing.T) {
	c, provider := serveWithMemory(t, "", tightMemory)
	provider.Handle(replyWithLength)
	line := func(id, prompt string) string {
		return fmt.Sprintf(`{"custom_id": %q, "body": %s}`+"\n", id, c.ChatBody(prompt))
	}
	batch := c.StartBatchOf(line("a", largePrompt) + line("b", largePrompt) + line("c", "small"))
	job := c.SubmitJob(api.Submission{URL: testbed.ChatPath, Body: c.ChatBody("{{text}}"), Inputs: []string{"text"}})
	input := "/v1/jobs/" + job.ID + "/inputs/text"
	c.Do(http.MethodPut, input, largePrompt).Want(http.StatusOK)
	if string(c.Get(input).Body) != largePrompt {
		t.Error("the input does not read back")
	}
	c.Wait(job.ID)
	wantLength(t, c.Result(job.ID), largePrompt)
	if batch := c.WaitForBatch(batch.ID); batch.Counts.Completed != 3 {
		t.Errorf("the batch ended as %+v with %+v", batch, batch.Errors)
	}
	awaitAllRoomBack(t, c)
}

func TestAReloadChangesTheMemoryBound(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, "")+tightMemory)
	c := sluice.Client()
	c.Submit(largePrompt, keepsRoom)
	c.Submit(largePrompt)
	provider.Next()
	awaitMemory(t, c, "waiting", "sending", 1)

	sluice.Reconfigure(testbed.OneProvider(provider.URL, "") + "memory: {max_bodies: 16MiB}\n")
	sluice.Signal(syscall.SIGHUP)
	sluice.WaitLog("must be at least 4 times jobs.max_body")
	sluice.Reconfigure(testbed.OneProvider(provider.URL, "") + "memory: {max_bodies: 128MiB}\n")
	sluice.Signal(syscall.SIGHUP)
	provider.Next()
	provider.Handle(replyWithLength)
	for _, call := range provider.Seen() {
		replyWithLength(call)
	}
}
