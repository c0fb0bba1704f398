package wire

import (
	"errors"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/lab/wiretest"
	"github.com/sluice-llm/sluice/internal/provider/wire/middle"
)

func TestTheSameAPIKeepsEveryOtherByte(t *testing.T) {
	const rest = ` "z" : 12345678901234567890123, "a":{"model":"x"},"é":"\u00e9<"`
	for _, c := range []struct {
		body   string
		stream bool
		want   string
	}{
		{`{` + rest + `, "model": "smart" }`, false, `{` + rest + `, "model": "real" }`},
		{`{"model":"real","stream":true,` + rest + `}`, true, `{"model":"real","stream":true,` + rest + `,"stream_options":{"include_usage":true}}`},
		{`{"model":"real","stream":true,"stream_options":null}`, true, `{"model":"real","stream":true,"stream_options":{"include_usage":true}}`},
		{`{"model":"real","stream":true,"stream_options":{"x":1,"include_usage":false}}`, true, `{"model":"real","stream":true,"stream_options":{"x":1,"include_usage":true}}`},
		{`{"model":"real","stream":true,"stream_options":{}}`, false, `{"model":"real","stream":false,"stream_options":null}`},
	} {
		body := []byte(c.body)
		x, err := Prepare(Target{Server: Server{API: OpenAI}, Model: "real"}, Chat, body, c.stream)
		if err != nil || string(x.Body) != c.want || string(body) != c.body {
			t.Errorf("got  %s, %v\nwant %s\nfrom %s", x.Body, err, c.want, body)
		}
	}
}

func TestAConversationTranslatesBothWays(t *testing.T) {
	x, err := Prepare(Target{Server: Server{API: Anthropic}}, Chat, []byte(wiretest.ChatRequest), false)
	if err != nil {
		t.Fatal(err)
	}
	wiretest.Equal(t, x.Body, wiretest.MessagesRequest)
	x, err = Prepare(Target{Server: Server{API: OpenAI}}, Messages, []byte(wiretest.MessagesRequest), false)
	if err != nil {
		t.Fatal(err)
	}
	wiretest.Equal(t, x.Body, wiretest.ChatRequest)
}

func TestMaxTokensTakesTheTargetsName(t *testing.T) {
	x, _ := Prepare(Target{Server: Server{API: Azure}, Quirks: middle.Quirks{OpenAI: true}}, Messages, []byte(hello), false)
	if gjson.GetBytes(x.Body, "max_completion_tokens").Int() != 5 || gjson.GetBytes(x.Body, "max_tokens").Exists() {
		t.Errorf("got %s", x.Body)
	}
}

func TestCarries(t *testing.T) {
	const body = `{"model":"m","n":2,"input":"Hi","messages":[` + hi + `]}`
	for _, c := range []struct {
		api     API
		e       Endpoint
		refused bool
		param   string
	}{
		{OpenAI, Chat, false, ""}, {Azure, Responses, false, ""}, {Anthropic, Messages, false, ""}, {OpenAI, CountTokens, false, ""},
		{Anthropic, Chat, true, "n"}, {Azure, Messages, false, ""},
		{Anthropic, Responses, false, ""}, {Anthropic, Embeddings, true, ""}, {Anthropic, Completions, true, ""},
	} {
		err := Carries(Target{Server: Server{API: c.api}}, c.e, []byte(body))
		refusal, refused := errors.AsType[*RequestError](err)
		if (err != nil) != c.refused || refused != c.refused || refused && (refusal.Code != CodeUntranslatable || refusal.Param != c.param) {
			t.Errorf("%s at %s: got %#v", c.e, c.api, err)
		}
	}
}
