package llama

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/openai/openai-go/v3"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/wiretest"
	"github.com/sluice-llm/sluice/internal/simulator"
)

// useTools plays a model that calls two tools, and then repeats its history: ids, arguments and results.
func useTools(c *testbed.Call) {
	whole, streamed := wiretest.ChatAnswer, wiretest.ChatStream
	history := `[tools.#.function.name,messages.1.tool_calls.#.id,messages.1.tool_calls.#.function.arguments.@fromstr,` +
		`messages.#(role=="tool")#.tool_call_id,messages.#(role=="tool")#.content]`
	if c.Route == simulator.Messages {
		whole, streamed = wiretest.MessagesAnswer, wiretest.MessagesStream
		history = `[tools.#.name,messages.1.content.#(type=="tool_use")#.id,messages.1.content.#(type=="tool_use")#.input,` +
			`messages.2.content.#.tool_use_id,messages.2.content.#.content]`
	}
	switch {
	case c.Get("messages.#").Int() > 1:
		c.Reply(c.Get(history + "|@ugly").Raw)
	case c.Stream:
		c.Raw(streamed)
	default:
		c.Status(http.StatusOK, nil, whole)
	}
}

func TestToolCallsMakeTheRoundTripThroughTranslation(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	provider.Handle(useTools)
	url := sluiceBefore(t, provider.URL).URL
	check := func(t *testing.T, answers []string) {
		const history = `[["weather","time"],["a","b"],[{"city":"Oslo"},{}],["a","b"],["weather is fine","time is fine"]]`
		if !slices.Equal(answers, slices.Repeat([]string{history}, 4)) {
			t.Errorf("the model saw\n%s\nwant, four times,\n%s", answers, history)
		}
	}
	t.Run("Go", func(t *testing.T) {
		openAI, claude := clients(url)
		check(t, []string{chatLoop(t, openAI, false), chatLoop(t, openAI, true), messagesLoop(t, claude, false), messagesLoop(t, claude, true)})
	})
	t.Run("Python", func(t *testing.T) { check(t, pythonSDKs[[]string](t, "tool_loops.py", url)) })
}

func chatLoop(t *testing.T, client openai.Client, streamed bool) string {
	params := openai.ChatCompletionNewParams{Model: viaAnthropic, Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(question)}}
	for _, name := range []string{"weather", "time"} {
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: name}))
	}
	ask := func() openai.ChatCompletionMessage {
		if !streamed {
			return must(client.Chat.Completions.New(t.Context(), params))(t).Choices[0].Message
		}
		var joined openai.ChatCompletionAccumulator
		stream := client.Chat.Completions.NewStreaming(t.Context(), params)
		for stream.Next() {
			joined.AddChunk(stream.Current())
		}
		return must(joined, stream.Err())(t).Choices[0].Message
	}
	turn := ask()
	params.Messages = append(params.Messages, turn.ToParam())
	for _, call := range turn.ToolCalls {
		params.Messages = append(params.Messages, openai.ToolMessage(call.Function.Name+" is fine", call.ID))
	}
	return ask().Content
}

func messagesLoop(t *testing.T, client anthropic.Client, streamed bool) string {
	params := anthropic.MessageNewParams{
		Model: viaOpenAI, MaxTokens: 100, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(question))},
	}
	for _, name := range []string{"weather", "time"} {
		params.Tools = append(params.Tools, anthropic.ToolUnionParamOfTool(anthropic.ToolInputSchemaParam{Properties: json.RawMessage("{}")}, name))
	}
	ask := func() *anthropic.Message {
		if !streamed {
			return must(client.Messages.New(t.Context(), params))(t)
		}
		var joined anthropic.Message
		stream := client.Messages.NewStreaming(t.Context(), params)
		for stream.Next() {
			testbed.Check(t, "join the events", joined.Accumulate(stream.Current()))
		}
		return must(&joined, stream.Err())(t)
	}
	turn := ask()
	var results []anthropic.ContentBlockParamUnion
	for _, block := range turn.Content {
		if block.Type == "tool_use" {
			results = append(results, anthropic.NewToolResultBlock(block.ID, block.Name+" is fine", false))
		}
	}
	params.Messages = append(params.Messages, turn.ToParam(), anthropic.NewUserMessage(results...))
	return ask().Content[0].Text
}
