package wire

import (
	"errors"
	"strings"
	"testing"
)

func TestInspectSumsUpARequest(t *testing.T) {
	text, base64 := strings.Repeat("word", 100), strings.Repeat("A", 100_000)
	for _, c := range []struct {
		e    Endpoint
		body string
		want Summary
	}{
		{Chat, `"stream":true,"max_tokens":10,"n":3,"messages":[{"role":"user","content":"` + text + `"}]`, Summary{Stream: true, InputTokens: 103, MaxOutputTokens: 30}},
		{Chat, `"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"` + base64 + `"}}]}]`, Summary{InputTokens: 1003}},
		{Chat, `"tools":["` + text + `"],"max_completion_tokens":1e300,"n":1e300`, Summary{InputTokens: 101, MaxOutputTokens: maxOutputTokens}},
		{Chat, `"service_tier":"flex","service_tier":"default"`, Summary{InputTokens: 1, Tier: FlexTier}},
		{Chat, `"service_tier":"priority","metadata":{"service_tier":"flex"}`, Summary{InputTokens: 1}},
		{Chat, `"max_tokens":-5,"stream":null`, Summary{InputTokens: 1}},
		{Messages, `"system":"` + text + `","messages":[{"content":[{"type":"tool_result","content":[{"source":{"data":"` + base64 + `"},"type":"image"}]}]}]`, Summary{InputTokens: 1100}},
		{Messages, `"messages":[{"content":[{"type":"document","source":{"type":"base64","data":"` + base64 + `"}}]}]`, Summary{InputTokens: 3000}},
		{Messages, `"messages":[{"content":[{"type":"document","source":{"type":"text","data":"` + base64 + `"}}]}]`, Summary{InputTokens: 25000}},
		{Embeddings, `"input":[[100001,100002,100003],[4]],"stream":true`, Summary{InputTokens: 4}},
		{Completions, `"prompt":"` + strings.Repeat(`\u0041`, 40) + `"`, Summary{InputTokens: 10}},
		{Responses, `"input":"` + text + `","max_output_tokens":7,"previous_response_id":"r"`, Summary{InputTokens: 100, MaxOutputTokens: 7}},
		{Responses, `"previous_response_id":null,"input":"` + strings.Repeat("[", 400) + `"`, Summary{InputTokens: 100}},
	} {
		c.want.Model = "m"
		if got, err := Inspect(c.e, []byte(` {"model":"m",`+c.body+"}\r\n")); err != nil || got != c.want {
			t.Errorf("%.70s: got %+v, %v; want %+v", c.body, got, err, c.want)
		}
	}
}

func TestInspectRefuses(t *testing.T) {
	for body, code := range map[string]string{
		``:                               CodeInvalidJSON,
		`{"model":"m"`:                   CodeInvalidJSON,
		`{"model":"m"}{}`:                CodeInvalidJSON,
		`["model"]`:                      CodeInvalidJSON,
		strings.Repeat("[", 1<<20):       CodeInvalidJSON,
		`{}`:                             CodeMissingModel,
		`{"model":""}`:                   CodeMissingModel,
		`{"model":5}`:                    CodeInvalidRequest,
		`{"model":"a","mod\u0065l":"b"}`: CodeInvalidRequest,
		`{"model":"a","Model":"b"}`:      CodeInvalidRequest,
		`{"model":"a","stream":"true"}`:  CodeInvalidRequest,
		`{"model":"a","stream":null,"stream":true}`:                                     CodeInvalidRequest,
		`{"model":"a","x":` + strings.Repeat("[", 128) + strings.Repeat("]", 128) + `}`: CodeInvalidJSON,
	} {
		_, err := Inspect(Chat, []byte(body))
		if refusal, ok := errors.AsType[*RequestError](err); !ok || refusal.Code != code {
			t.Errorf("%.50s: got %#v, want %s", body, err, code)
		}
	}
}

func TestSummaryOutlivesTheBodysBuffer(t *testing.T) {
	body := []byte(`{"model":"smart"}`)
	summary, _ := Inspect(Chat, body)
	clear(body)
	if summary.Model != "smart" {
		t.Errorf("the model became %q", summary.Model)
	}
}
