package jobs

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestOneKeyMakesOneCallAcrossEdgesAndACrash(t *testing.T) {
	sluice, provider := start(t, roomy, "")
	keyed := func(edge *testbed.Sluice) *testbed.Client {
		return edge.Client().With(api.HeaderIdempotencyKey, "order 7.*")
	}
	edges := []*testbed.Client{keyed(sluice), keyed(sluice.Join("edge"))}
	var calls []*testbed.Pending
	for i := range 20 {
		calls = append(calls, edges[i%2].BeginChat("hello"))
	}
	call := provider.Next()
	provider.Handle(echo)
	awaitWaiters(t, edges[0], 10)
	awaitWaiters(t, edges[1], 10)
	call.Reply("the one answer")
	id := calls[0].Reply().Header.Get(api.HeaderJobID)
	same := func(reply testbed.Reply) {
		equal(t, "the answer", reply.Want(http.StatusOK).Text(), "the one answer")
		equal(t, "the job", reply.Header.Get(api.HeaderJobID), id)
	}
	for _, call := range calls {
		same(call.Reply())
	}

	sluice.Restart()
	client := keyed(sluice)
	same(client.Chat("hello"))
	again := client.Submit("hello")
	equal(t, "the submitted job", again.ID+" "+string(again.Status), id+" succeeded")
	refused(t, client.Chat("another body"), api.KeyReused, api.HeaderIdempotencyKey)
	equal(t, "calls", len(provider.Seen()), 1)
	equal(t, "another tenant's answer", client.Tenant("other").Chat("hello").Text(), "hello")
}

func TestSimultaneousSubmissionsWithOneKeyMakeOneJob(t *testing.T) {
	sluice, provider := startEcho(t, "")
	client := sluice.Client()
	// A large prompt is stored apart from its job, by each of the racing requests.
	for _, prompt := range []string{"small", strings.Repeat("large ", 100_000)} {
		keyed, ids := client.With(api.HeaderIdempotencyKey, prompt[:5]), make([]string, 10)
		spread(t, len(ids), len(ids), func(i int) { ids[i] = keyed.Submit(prompt).ID })
		for _, id := range ids {
			equal(t, "the job", id, ids[0])
		}
		client.Wait(ids[0])
		equal(t, "the answer", client.Result(ids[0]).Text(), prompt)
	}
	testbed.AwaitEmpty(t, testbed.JetStream(t, sluice.NATSURL), "SLUICE_QUEUE")
	equal(t, "calls", len(provider.Seen()), 2)
	refused(t, client.With(api.HeaderIdempotencyKey, strings.Repeat("k", 256)).Chat("hi"), api.InvalidRequest, "255")
}

func TestKeyedStreamOutlivesItsCaller(t *testing.T) {
	sluice, provider := start(t, roomy, "")
	client := sluice.Client().With(api.HeaderIdempotencyKey, "once")
	first := client.StreamChat("hello")
	call := provider.Next()
	call.Token("one ")
	equal(t, "the first text", first.NextText(), "one ")
	first.HangUp()
	awaitWaiters(t, client, 0)
	call.Reply("two")
	equal(t, "the text", testbed.Text(client.StreamChat("hello").Rest()), "one two")
	equal(t, "calls", len(provider.Seen()), 1)
}

func TestKeyCannotBeReusedWithAnotherQuery(t *testing.T) {
	sluice, _ := startEcho(t, "")
	client := sluice.Client().With(api.HeaderIdempotencyKey, "key")
	client.Post("/v1/jobs", api.Submission{URL: testbed.ChatPath + "?a=1", Body: client.ChatBody("hi")}).Want(http.StatusAccepted)
	again := client.Post("/v1/jobs", api.Submission{URL: testbed.ChatPath + "?a=2", Body: client.ChatBody("hi")})
	equal(t, "the refusal", again.ErrorCode(), api.KeyReused.Name)
}
