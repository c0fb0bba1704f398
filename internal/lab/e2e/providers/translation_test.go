package providers

import (
	"net/http"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/wiretest"
)

func TestToolCallsComeBackFromTheBackupInOpenAIsForm(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.main.Handle(unavailable)
	r.backup.Handle(func(c *testbed.Call) {
		if c.Stream {
			c.Raw(wiretest.MessagesStream)
		} else {
			c.Status(http.StatusOK, nil, wiretest.MessagesAnswer)
		}
	})
	client := openai.NewClient(option.WithBaseURL(r.URL+"/v1"), option.WithAPIKey("unused"))
	params := openai.ChatCompletionNewParams{
		Model: "smart", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Weather and time?")},
		Tools: []openai.ChatCompletionToolUnionParam{
			openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "weather"}),
			openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "time"}),
		},
	}
	whole, err := client.Chat.Completions.New(t.Context(), params)
	testbed.Check(t, "chat", err)

	params.StreamOptions.IncludeUsage = openai.Bool(true)
	var joined openai.ChatCompletionAccumulator
	indexes, stream := map[string]int64{}, client.Chat.Completions.NewStreaming(t.Context(), params)
	for stream.Next() {
		joined.AddChunk(stream.Current())
		for _, choice := range stream.Current().Choices {
			for _, call := range choice.Delta.ToolCalls {
				indexes[call.ID] = call.Index
			}
		}
	}
	testbed.Check(t, "stream", stream.Err())
	want(t, "indexes", [2]int64{indexes["a"], indexes["b"]}, [2]int64{0, 1})

	for _, answer := range []openai.ChatCompletion{*whole, joined.ChatCompletion} {
		choice, calls := answer.Choices[0], ""
		for _, call := range choice.Message.ToolCalls {
			calls += call.Type + " " + call.ID + " " + call.Function.Name + call.Function.Arguments + ";"
		}
		want(t, "calls", calls, `function a weather{"city":"Oslo"};function b time{};`)
		want(t, "text and reason", choice.Message.Content+" "+choice.FinishReason, "Héllo tool_calls")
		want(t, "prompt tokens", answer.Usage.PromptTokens, 1103)
	}
	for _, call := range r.backup.Seen() {
		want(t, "tools", call.Get("tools.#.name").Raw, `["weather","time"]`)
	}
}

func TestToolResultsShareOneUserTurnAndEmptyTextIsLeftOut(t *testing.T) {
	t.Parallel()
	r := start(t)
	pending := r.Begin(http.MethodPost, testbed.ChatPath, `{"model":"claude","messages":[{"role":"user","content":"Go"},
{"role":"assistant","content":"","tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{}"}},
 {"id":"b","type":"function","function":{"name":"g","arguments":"{}"}}]},
{"role":"tool","tool_call_id":"a","content":"Rain"},{"role":"tool","tool_call_id":"b","content":"Noon"}]}`)
	call := r.backup.Next()
	wiretest.Equal(t, []byte(call.Get("messages.1").Raw), `{"role":"assistant","content":[
{"type":"tool_use","id":"a","name":"f","input":{}},{"type":"tool_use","id":"b","name":"g","input":{}}]}`)
	wiretest.Equal(t, []byte(call.Get("messages.2").Raw), `{"role":"user","content":[
{"type":"tool_result","tool_use_id":"a","content":"Rain"},{"type":"tool_result","tool_use_id":"b","content":"Noon"}]}`)
	want(t, "turns", call.Get("messages.#").Int(), 3)
	call.Reply("Wet at noon")
	want(t, "answer", pending.Reply().Text(), "Wet at noon")
}
