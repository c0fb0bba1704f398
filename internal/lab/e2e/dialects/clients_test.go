package dialects

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/klauspost/compress/zstd"
	"github.com/openai/openai-go/v3"
	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestACompressedBodyIsReadWithinMaxBody(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	provider.Handle(func(c *testbed.Call) { c.Reply(fmt.Sprint(len(c.Prompt))) })
	client := testbed.Serve(t, testbed.OneProvider(provider.URL, "")+"\njobs: {max_body: 2MiB}").Client()
	encoder, err := zstd.NewWriter(nil)
	testbed.Check(t, "make an encoder", err)
	for encoding, compress := range map[string]func([]byte) string{
		"zstd": func(body []byte) string { return string(encoder.EncodeAll(body, nil)) },
		"GZIP": func(body []byte) string {
			var compressed bytes.Buffer
			writer := gzip.NewWriter(&compressed)
			_, _ = writer.Write(body)
			writer.Close()
			return compressed.String()
		},
		"identity": func(body []byte) string { return string(body) },
	} {
		post := func(body string) testbed.Reply {
			return client.With("Content-Encoding", encoding).Post(testbed.ChatPath, body)
		}
		for _, size := range []int{2, 1 << 20} {
			if got := post(compress(client.ChatBody(strings.Repeat("a", size)))).Want(http.StatusOK).Text(); got != fmt.Sprint(size) {
				t.Errorf("%s: the provider read %s of %d bytes", encoding, got, size)
			}
		}
		post(compress(client.ChatBody(strings.Repeat("a", 2<<20)))).Want(http.StatusRequestEntityTooLarge)
		whole := compress(client.ChatBody("Hi"))
		post(whole[:len(whole)-3]).Want(http.StatusBadRequest)
	}
	for _, path := range []string{testbed.ChatPath, "/v1/jobs", "/v1/files"} {
		if code := client.With("Content-Encoding", "br").Post(path, "x").Want(http.StatusUnsupportedMediaType).ErrorCode(); code != api.BadEncoding.Name {
			t.Errorf("%s: got %s", path, code)
		}
	}
}

func TestOnlyCodexGetsItsKeepAliveAsAnEvent(t *testing.T) {
	r := start(t)
	r.local.Handle(func(c *testbed.Call) { c.Token("Hello") })
	const body = `{"model":"translated","input":"Hi","stream":true}`
	codex := r.With("Originator", "codex_exec").Stream(http.MethodPost, responsesPath, body)
	sdk := r.Stream(http.MethodPost, responsesPath, body)
	for stream, want := range map[*testbed.Stream]string{codex: `{"type":"keepalive"}`, sdk: "a comment"} {
		stream.NextText()
		event, err := stream.Read()
		testbed.Check(t, "wait for a keep-alive", err)
		if event.IsComment {
			event.Data = "a comment"
		}
		if event.Data != want {
			t.Errorf("got %+v, want %s", event, want)
		}
	}
}

func TestModelsAndBatchesHaveEveryFieldOfTheSDKs(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	provider.Handle(func(c *testbed.Call) {
		c.Status(http.StatusOK, nil, `{"choices":[{"message":{"content":"Hi"},"finish_reason":"stop"}],"usage":{"prompt_tokens":10,"completion_tokens":5,
			"prompt_tokens_details":{"cached_tokens":4},"completion_tokens_details":{"reasoning_tokens":2}}}`)
	})
	client := testbed.Serve(t, testbed.OneProvider(provider.URL, "")).Client().Model("m")
	batch := client.Get("/v1/batches/" + client.WaitForBatch(client.StartBatch("a", "b").ID).ID).Body
	model := client.Get("/v1/models/m").Body
	for sdkType, object := range map[reflect.Type][]byte{
		reflect.TypeFor[openai.Model](): model, reflect.TypeFor[anthropic.ModelInfo](): model, reflect.TypeFor[openai.Batch](): batch,
	} {
		for field := range sdkType.Fields() {
			if name := field.Tag.Get("json"); name != "-" && !gjson.GetBytes(object, name).Exists() {
				t.Errorf("%s lacks %s of %s", object, name, sdkType)
			}
		}
	}
	const want = `["m",{"input_tokens":20,"input_tokens_details":{"cached_tokens":8},"output_tokens":10,"output_tokens_details":{"reasoning_tokens":4},"total_tokens":30}]`
	if got := gjson.GetBytes(batch, "[model,usage]").Raw; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
