package pipeline

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/wiretest"
)

// oddities would not survive being decoded and encoded again.
const oddities = `"z" : 12345678901234567890123,` + "\r\n\t" + `"a":[1.50,1e400,-0],"text":"<&>\u00e9é\/\ud83d\ude00","nested":{"model":"smart"}`

func withOddities(object string) string { return "{ " + oddities + "," + object[1:] }

func TestBodiesKeepTheirBytesApartFromTheModel(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	client := testbed.Serve(t, fmt.Sprintf(`
providers: {openai: {base_url: %[1]q}, anthropic: {api: anthropic, base_url: %[1]q}}
models: {smart: [{provider: openai, model: real}], wise: [{provider: anthropic, model: real}]}`, provider.URL)).Client()
	for path, answer := range map[string]string{
		testbed.ChatPath: wiretest.ChatAnswer, messagesPath: wiretest.MessagesAnswer, "/v1/responses": wiretest.ResponsesAnswer,
		"/v1/completions": `{"choices":[{"text":"hi"}]}`, "/v1/embeddings": `{"data":[{"embedding":[0.10000000000000000555]}]}`,
	} {
		model := "smart"
		if path == messagesPath {
			model = "wise"
		}
		body, answer := withOddities(bodyFor(path, model, "hi")), withOddities(answer)+"\n"
		serve := func() {
			call := provider.Next()
			want(t, path+" request", string(call.Body), withOddities(bodyFor(path, "real", "hi")))
			call.Status(http.StatusOK, nil, answer)
		}
		for _, saved := range []string{body, "\uFEFF" + body} {
			pending := client.Begin(http.MethodPost, path, saved)
			serve()
			want(t, path+" answer", string(pending.Reply().Body), answer)
		}
		id := testbed.Decode[api.Job](client.Post("/v1/jobs", jobFor(path, body)), http.StatusAccepted).ID
		serve()
		wantSuccess(t, client, id)
		want(t, path+" result", string(client.Result(id).Body), answer)
	}

	stream := client.Begin(http.MethodPost, messagesPath, `{"model":"wise","stream":true,"messages":[]}`)
	provider.Next().Raw(wiretest.MessagesStream)
	want(t, "stream", string(stream.Reply().Body), wiretest.MessagesStream)
}

func TestStreamIsAskedForUsageThatItsCallerDoesNotSee(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	client := testbed.Serve(t, testbed.OneProvider(provider.URL, "")).Client().Tenant("acme").With(api.HeaderFeature, "notes")
	pending := client.BeginChat("hi", `"stream":true`)
	call := provider.Next()
	want(t, "include_usage", call.Get("stream_options.include_usage").Bool(), true)
	call.Raw(wiretest.ChatStream)
	want(t, "stream", string(pending.Reply().Body), strings.Replace(wiretest.ChatStream, wiretest.ChatUsage, "", 1))

	groups := []string{"tenant", "feature", "endpoint", "provider", "model", "status"}
	row, labels := client.Usage(1, groups...)[0], ""
	for _, group := range groups {
		labels += row.Group(group) + " "
	}
	want(t, "labels", labels, "acme notes /v1/chat/completions main test-model succeeded ")
	want(t, "counts", [3]int64{row.InputTokens, row.OutputTokens, row.RequestChars}, [3]int64{1103, 9, int64(len(client.ChatBody("hi", `"stream":true`)))})
}

func TestEachTokenArrivesBeforeTheNextIsSent(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	client := testbed.Serve(t, testbed.OneProvider(provider.URL, "")).Client()
	for _, path := range []string{testbed.ChatPath, "/v1/completions", "/v1/responses", messagesPath} {
		stream := client.Stream(http.MethodPost, path, `{"stream":true,`+bodyFor(path, "m", "hi")[1:])
		call := provider.Next()
		for _, token := range []string{"one", " two", " three"} {
			call.Token(token)
			want(t, path, stream.NextText(), token)
		}
		call.Reply()
		want(t, path+": the rest", testbed.Text(stream.Rest()), "")
		for _, name := range []string{api.HeaderJobID, api.HeaderProvider, api.HeaderModel, api.HeaderAttempts, api.HeaderQueueMS} {
			want(t, path+" has "+name, stream.Head().Header.Get(name) != "", true)
		}
	}
}
