package containment

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// serveWaiters has the tenants greedy and quiet, and a provider whose calls wait for the test.
func serveWaiters(t *testing.T, places int) (greedy, quiet *testbed.Client, provider *testbed.Provider) {
	t.Parallel()
	provider = testbed.NewProvider(t)
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 16")+fmt.Sprintf("jobs: {max_waiters: %d}\n", places)+
		"keys: [{key: greedy-key, tenant: greedy}, {key: quiet-key, tenant: quiet}]\n")
	return sluice.Client().Key("greedy-key"), sluice.Client().Key("quiet-key"), provider
}

func awaitPlaces(t *testing.T, c *testbed.Client, taken int) {
	t.Helper()
	testbed.Eventually(t, fmt.Sprint(taken, " waiters"), func() bool { return int(c.Metrics().Sum("sluice_waiters")) == taken })
}

func submitWithInput(c *testbed.Client) api.Job {
	return c.SubmitJob(api.Submission{URL: testbed.ChatPath, Body: c.ChatBody("{{text}}"), Inputs: []string{"text"}})
}

func beginWait(c *testbed.Client, id string) *testbed.Pending {
	return c.Begin(http.MethodGet, "/v1/jobs/"+id+"/wait?timeout=300", nil)
}

func wantCode(t *testing.T, reply testbed.Reply, code api.Code) {
	t.Helper()
	if reply.Status != code.Status || reply.ErrorCode() != code.Name {
		t.Fatalf("got %d %.300s, want %d %s", reply.Status, reply.Body, code.Status, code.Name)
	}
}

func TestLongPollsGiveWayUntilTheSharesAreEqual(t *testing.T) {
	greedy, quiet, _ := serveWaiters(t, 4)
	theirs, mine := submitWithInput(greedy), submitWithInput(quiet)
	feed := greedy.Begin(http.MethodGet, "/v1/events?timeout=300", nil)
	awaitPlaces(t, greedy, 1)
	byToken := beginWait(greedy.Key(theirs.Token), theirs.ID)
	awaitPlaces(t, greedy, 2)
	stay := []*testbed.Pending{beginWait(greedy, theirs.ID), beginWait(greedy, theirs.ID)}
	awaitPlaces(t, greedy, 4)

	stay = append(stay, beginWait(quiet, mine.ID))
	if page := testbed.Decode[api.Events](feed.Reply(), http.StatusOK); len(page.Data) != 0 || page.Next == "" {
		t.Errorf("the feed that gave way got %+v, not an empty page with a cursor", page)
	}
	stay = append(stay, beginWait(quiet.Key(mine.Token), mine.ID))
	byToken.Reply().Want(http.StatusNoContent)
	wantCode(t, beginWait(quiet, mine.ID).Reply(), api.TooManyWaiters)
	wantCode(t, beginWait(greedy.Key(theirs.Token), theirs.ID).Reply(), api.TooManyWaiters)

	greedy.Post("/v1/jobs/cancel", nil).Want(http.StatusOK)
	quiet.Post("/v1/jobs/cancel", nil).Want(http.StatusOK)
	for _, wait := range stay {
		wait.Reply().Want(http.StatusOK)
	}
	awaitPlaces(t, greedy, 0)
}

func TestAStreamGivesWayBeforeACallAndResumes(t *testing.T) {
	greedy, quiet, provider := serveWaiters(t, 3)
	begin := func(key string) (*testbed.Pending, *testbed.Call) {
		return greedy.With(api.HeaderIdempotencyKey, key).BeginChat(key), provider.Next()
	}
	older, olderCall := begin("older")
	newer, newerCall := begin("newer")
	job := greedy.Submit("tell", `"stream": true`)
	streamCall := provider.Next()
	streamCall.Token("one ")
	stream := greedy.Stream(http.MethodGet, "/v1/jobs/"+job.ID+"/stream", nil)
	seen := []testbed.Event{stream.Next()}

	call := quiet.With(api.HeaderIdempotencyKey, "mine").BeginChat("mine")
	quietCall := provider.Next()
	seen = append(seen, stream.Rest()...)
	quietCall.Reply("yours")
	call.Reply().Want(http.StatusOK)
	streamCall.Reply("two")
	seen = append(seen, greedy.With("Last-Event-ID", seen[len(seen)-1].ID).Stream(http.MethodGet, "/v1/jobs/"+job.ID+"/stream", nil).Rest()...)
	if text := testbed.Text(seen); text != "one two" {
		t.Errorf("the stream that gave way and resumed has %q", text)
	}
	olderCall.Reply("older")
	newerCall.Reply("newer")
	older.Reply().Want(http.StatusOK)
	newer.Reply().Want(http.StatusOK)
}

func TestACallThatGivesWayGetsItsAnswerWhenItIsRepeated(t *testing.T) {
	greedy, quiet, provider := serveWaiters(t, 2)
	greedy.With(api.HeaderIdempotencyKey, "older").BeginChat("older")
	provider.Next()
	repeatable := greedy.With(api.HeaderIdempotencyKey, "newer")
	displaced, call := repeatable.BeginChat("newer"), provider.Next()

	mine := submitWithInput(quiet)
	wait := beginWait(quiet, mine.ID)
	wantCode(t, displaced.Reply(), api.WaitDisplaced)
	quiet.Post("/v1/jobs/cancel", nil).Want(http.StatusOK)
	wait.Reply().Want(http.StatusOK)
	call.Reply("paid for once")
	if text := repeatable.Chat("newer").Want(http.StatusOK).Text(); text != "paid for once" {
		t.Errorf("the repeat got %q", text)
	}
}

func TestACallThatIsRefusedAPlaceMakesNoJob(t *testing.T) {
	greedy, _, provider := serveWaiters(t, 1)
	provider.Handle(func(call *testbed.Call) { call.Reply("hello") })
	beginWait(greedy, submitWithInput(greedy).ID)
	awaitPlaces(t, greedy, 1)
	const chat = `"messages": [{"role": "user", "content": "hi"}], "max_tokens": 9`
	for path, fields := range map[string]string{
		"/v1/chat/completions": chat, "/v1/chat/completions?streamed": chat + `, "stream": true`, "/v1/messages": chat,
		"/v1/completions": `"prompt": "hi"`, "/v1/embeddings": `"input": "hi"`, "/v1/responses": `"input": "hi"`,
	} {
		greedy.With(api.HeaderIdempotencyKey, path).Post(path, `{"model": "m", `+fields+"}").Want(http.StatusTooManyRequests)
	}
	greedy.Chat("a call without a key takes no place").Want(http.StatusOK)
	jobs := testbed.Decode[api.JobList](greedy.Get("/v1/jobs"), http.StatusOK).Data
	if calls := provider.Seen(); len(jobs) != 1 || len(calls) != 1 {
		t.Errorf("there are %d jobs and %d calls, not one of each", len(jobs), len(calls))
	}
}
