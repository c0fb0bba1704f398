package pools

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func answerWith(status int, body string) func(*testbed.Call) {
	return func(call *testbed.Call) { call.Status(status, nil, body) }
}

func TestTheModelListHasWhatAPoolsMembersList(t *testing.T) {
	r := start(t, "concurrency: 1", `pools: {fleet: {members: [{provider: a}, {provider: b}, {provider: c, model: own}]}}
models: {'qwen-*': [{pool: fleet}], smart: [{pool: fleet}]}`)
	r.a.Handle(answerWith(http.StatusOK, `{"data":[{"id":"qwen-a"},{"id":"qwen-both"},{"id":"llama"}]}`))
	r.b.Handle(answerWith(http.StatusOK, `{"data":[{"id":"qwen-b"},{"id":"qwen-both"}]}`))
	r.c.Handle(answerWith(http.StatusOK, `{"data":[{"id":"qwen-c"}]}`))
	if got := r.Get("/v1/models").Want(http.StatusOK).Get("data.#.id").Raw; got != `["qwen-a","qwen-b","qwen-both","smart"]` {
		t.Errorf("got %s", got)
	}
}

func TestTokensAreCountedByAMemberThatCanAnswer(t *testing.T) {
	t.Parallel()
	openai, first, second := testbed.NewProvider(t), testbed.NewProvider(t), testbed.NewProvider(t)
	client := testbed.Serve(t, fmt.Sprintf(`
providers: {openai: {base_url: %s/v1}, first: {api: anthropic, base_url: %s}, second: {api: anthropic, base_url: %s}}
pools: {fleet: {members: [{provider: openai}, {provider: first}, {provider: second, model: own}]}}
`+onlyThePool, openai.URL, first.URL, second.URL)).Client()
	count := func() testbed.Reply { return client.Post("/v1/messages/count_tokens", client.ChatBody("hi")) }
	wantFrom := func(member string, status int) {
		t.Helper()
		if got := count().Want(status).Header.Get(api.HeaderProvider); got != member {
			t.Errorf("%s answered, want %s", got, member)
		}
	}
	counts := answerWith(http.StatusOK, `{"input_tokens":77}`)
	handle(counts, first, second)
	wantFrom("first", http.StatusOK)
	first.Handle(answerWith(http.StatusBadRequest, `{"error":{"message":"the request's own fault"}}`))
	wantFrom("first", http.StatusBadRequest)
	for _, status := range []int{http.StatusUnauthorized, http.StatusNotFound, http.StatusTooManyRequests, http.StatusInternalServerError} {
		first.Handle(answerWith(status, `{}`))
		wantFrom("second", http.StatusOK)
	}
	if model := (testbed.Reply{Body: second.Seen()[0].Body}).Get("model").Str; model != "own" {
		t.Errorf("the second member was asked about %q", model)
	}
	second.Handle(fail)
	wantFrom("openai", http.StatusOK)

	handle(counts, first, second)
	client.Pause(api.Pause{Provider: "first"})
	testbed.Eventually(t, "a paused member to be left out", func() bool { return count().Header.Get(api.HeaderProvider) == "second" })
}
