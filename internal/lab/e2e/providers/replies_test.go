package providers

import (
	"errors"
	"net/http"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestSDKsDoNotRepeatWhatSluiceHasRetried(t *testing.T) {
	t.Parallel()
	r := start(t)
	fail := func(c *testbed.Call) { c.Status(http.StatusInternalServerError, nil, overloaded) }
	r.main.Handle(fail)
	r.backup.Handle(fail)

	chat := openai.NewClient(option.WithBaseURL(r.URL+"/v1"), option.WithAPIKey("unused"))
	_, err := chat.Chat.Completions.New(t.Context(), openai.ChatCompletionNewParams{
		Model: "gpt", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hello")},
	})
	if failure, ok := errors.AsType[*openai.Error](err); !ok || failure.StatusCode != http.StatusInternalServerError {
		t.Errorf("OpenAI's SDK returns %v", err)
	}
	want(t, "calls to main", len(r.main.Seen()), 3)

	messages := anthropic.NewClient(anthropicoption.WithBaseURL(r.URL), anthropicoption.WithAPIKey("unused"))
	err = messages.Messages.NewStreaming(t.Context(), anthropic.MessageNewParams{
		Model: "claude", MaxTokens: 5, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("hello"))},
	}).Err()
	if failure, ok := errors.AsType[*anthropic.Error](err); !ok || failure.StatusCode != http.StatusInternalServerError {
		t.Errorf("Anthropic's SDK returns %v", err)
	}
	want(t, "calls to backup", len(r.backup.Seen()), 3)
	want(t, "ledger", r.booked(2, "status"), "map[failed:2]")
}

func TestUnusableRepliesAreRetriedAndThenExplained(t *testing.T) {
	t.Parallel()
	r, elsewhere := start(t), testbed.NewProvider(t)
	html := map[string]string{"Content-Type": "text/html"}
	for name, c := range map[string]struct {
		answer func(*testbed.Call)
		code   string
	}{
		"error page":  {func(c *testbed.Call) { c.Status(http.StatusBadGateway, html, "<h1>Bad Gateway</h1>") }, "provider_error"},
		"page as 200": {func(c *testbed.Call) { c.Status(http.StatusOK, html, "<h1>Sign in</h1>") }, "provider_bad_reply"},
		"empty":       {(*testbed.Call).Close, "provider_bad_reply"},
		"broken JSON": {func(c *testbed.Call) { c.Status(http.StatusOK, nil, `{"choices":[{`) }, "provider_bad_reply"},
		"reset":       {(*testbed.Call).Reset, "provider_unreachable"},
		"redirect": {func(c *testbed.Call) {
			c.Status(http.StatusTemporaryRedirect, map[string]string{"Location": elsewhere.URL + testbed.ChatPath}, "")
		}, "provider_bad_reply"},
	} {
		for _, stream := range []string{`"stream":false`, `"stream":true`} {
			r.main.Handle(c.answer)
			reply, what := r.Model("gpt").Chat("hello", stream), name+" with "+stream
			want(t, what, reply.Want(http.StatusBadGateway).ErrorCode(), c.code)
			want(t, what+": attempts", reply.Header.Get(api.HeaderAttempts), "3")
			want(t, what+": retry hint", reply.Header.Get("X-Should-Retry"), "false")
			want(t, what+": Location", reply.Header.Get("Location"), "")
			r.main.Handle(answerWith("fine")) // an answer in between keeps the provider up
			want(t, "after "+what, r.Model("gpt").Chat("hello").Text(), "fine")
		}
	}
	want(t, "calls to the redirect's host", len(elsewhere.Seen()), 0)
}

func TestProvidersRefusalArrivesUnchanged(t *testing.T) {
	t.Parallel()
	r := start(t)
	for _, status := range []int{http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusUnprocessableEntity} {
		r.main.Handle(func(c *testbed.Call) { c.Status(status, map[string]string{"X-Request-Id": "req_1"}, badRequest) })
		id := r.Submit("hello").ID
		want(t, "status", r.Wait(id).Status, api.Failed)
		for _, reply := range []testbed.Reply{r.Chat("hello"), r.StreamChat("hello").Head(), r.Result(id)} {
			want(t, "body", string(reply.Want(status).Body), badRequest)
			want(t, "request id", reply.Header.Get("X-Request-Id"), "req_1")
		}
		translated := r.Post(messagesPath, messagesBody("gpt", "hello", false)).Want(status)
		want(t, "translated", translated.Get("type").Str+": "+translated.Get("error.message").Str, "error: No such tool")
	}
	want(t, "calls", len(r.main.Seen())+len(r.backup.Seen()), 16)
}
