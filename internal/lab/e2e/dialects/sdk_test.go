package dialects

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/wiretest"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// A loop asks, runs the answer's calls, and asks again. It returns what the model said each time.
type loop func(c caller) (first, second string)

type caller struct {
	*testing.T
	url      string
	streamed bool
	// gotText is called for each piece of streamed text.
	gotText func()
}

const wantHistory = `[[["a","weather",{"city":"Oslo"}],["b","time",{}]],[["a","weather is fine"],["b","time is fine"]]]`

// historyIn returns the tool calls and the results in a request of any dialect.
func historyIn(call *testbed.Call) string {
	path := `[messages.1.tool_calls.#.[id,function.name,function.arguments.@fromstr],messages.#(role=="tool")#.[tool_call_id,content]]`
	switch call.Path {
	case responsesPath:
		path = `[input.#(type=="function_call")#.[call_id,name,arguments.@fromstr],input.#(type=="function_call_output")#.[call_id,output]]`
	case "/v1/messages":
		path = `[messages.1.content.#(type=="tool_use")#.[id,name,input],messages.2.content.#.[tool_use_id,content]]`
	}
	return strings.NewReplacer(`[{"text":`, "", `,"type":"text"}]`, "").Replace(call.Get(path + "|@ugly").Raw)
}

func TestEachSDKFinishesAToolLoopOnEachDialect(t *testing.T) {
	t.Parallel()
	paths := map[string]string{"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
	for dialect, reasoned := range wiretest.ReasonedIn {
		t.Run(dialect, func(t *testing.T) {
			t.Parallel()
			provider := testbed.NewProvider(t)
			url := testbed.Serve(t, fmt.Sprintf("providers: {main: {base_url: %s/v1, dialects: [%s]}}", provider.URL, dialect)).URL
			for sdk, run := range map[string]loop{"chat": chatLoop, "responses": responsesLoop, "messages": messagesLoop} {
				for _, streamed := range []bool{false, true} {
					t.Run(fmt.Sprintf("%s SDK, streamed %t", sdk, streamed), func(t *testing.T) {
						textArrived := make(chan struct{})
						provider.Handle(func(call *testbed.Call) {
							switch {
							case strings.Contains(string(call.Body), "is fine"):
								call.Reply("Done")
							case streamed:
								call.Raw(reasoned.Opening)
								select { // the provider finishes only once the caller has text
								case <-textArrived:
								case <-call.Done:
								}
								call.Raw(reasoned.Rest)
								call.Close()
							default:
								call.Status(http.StatusOK, nil, reasoned.Whole)
							}
						})
						first, second := run(caller{t, url, streamed, sync.OnceFunc(func() { close(textArrived) })})
						if want := `Héllo weather{"city":"Oslo"} time{} 1103`; first != want || !strings.HasPrefix(second, "Done ") {
							t.Errorf("got %q and %q, want %q and Done", first, second, want)
						}
						last := provider.Seen()[len(provider.Seen())-1]
						if last.Path != paths[dialect] {
							t.Errorf("the call went to %s", last.Path)
						}
						if saw := historyIn(last); saw != wantHistory {
							t.Errorf("the model saw\n%s\nwant\n%s", saw, wantHistory)
						}
						for path, want := range reasoned.Returned {
							if sdk != "chat" || dialect != "chat" { // the SDK itself drops what is not OpenAI's
								wiretest.Equal(t, []byte(last.Get(path).Raw), want)
							}
						}
					})
				}
			}
		})
	}
}

func (c caller) openai() *openai.Client {
	return new(openai.NewClient(option.WithBaseURL(c.url+"/v1"), option.WithAPIKey("unused"), option.WithMaxRetries(0), option.WithRequestTimeout(testbed.Patience)))
}

func chatLoop(c caller) (first, second string) {
	params := openai.ChatCompletionNewParams{Model: "m", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Go")}}
	for _, name := range []string{"weather", "time"} {
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: name}))
	}
	get := func() (*openai.ChatCompletion, error) {
		if !c.streamed {
			return c.openai().Chat.Completions.New(c.Context(), params)
		}
		params.StreamOptions.IncludeUsage = openai.Bool(true)
		var whole openai.ChatCompletionAccumulator
		chunks := c.openai().Chat.Completions.NewStreaming(c.Context(), params)
		for chunks.Next() {
			if !whole.AddChunk(chunks.Current()) {
				c.Errorf("the SDK refused %s", chunks.Current().RawJSON())
			}
			if len(whole.Choices) > 0 && whole.Choices[0].Message.Content != "" {
				c.gotText()
			}
		}
		return &whole.ChatCompletion, chunks.Err()
	}
	ask := func() string {
		answer, err := get()
		testbed.Check(c, "ask", err)
		message := answer.Choices[0].Message
		said := message.Content
		params.Messages = append(params.Messages, message.ToParam())
		for _, call := range message.ToolCalls {
			said += " " + call.Function.Name + call.Function.Arguments
			params.Messages = append(params.Messages, openai.ToolMessage(call.Function.Name+" is fine", call.ID))
		}
		return fmt.Sprint(said, " ", answer.Usage.PromptTokens)
	}
	return ask(), ask()
}

func responsesLoop(c caller) (first, second string) {
	params := responses.ResponseNewParams{Model: "m"}
	input := &params.Input.OfInputItemList
	*input = append(*input, responses.ResponseInputItemParamOfMessage("Go", responses.EasyInputMessageRoleUser))
	for _, name := range []string{"weather", "time"} {
		params.Tools = append(params.Tools, responses.ToolUnionParam{OfFunction: &responses.FunctionToolParam{Name: name}})
	}
	get := func() (*responses.Response, error) {
		if !c.streamed {
			return c.openai().Responses.New(c.Context(), params)
		}
		var whole responses.ResponseAccumulator
		var deltas string
		events := c.openai().Responses.NewStreaming(c.Context(), params)
		for events.Next() {
			var event responses.ResponsesServerEventUnion
			testbed.Check(c, "decode an event", json.Unmarshal([]byte(events.Current().RawJSON()), &event))
			testbed.Check(c, "accumulate", whole.AddEvent(event))
			if event.Type == "response.output_text.delta" {
				deltas = whole.Snapshot().OutputText()
				c.gotText()
			}
		}
		testbed.Check(c, "stream", events.Err())
		if text := whole.Snapshot().OutputText(); text != deltas {
			c.Errorf("the deltas said %q, and the response %q", deltas, text)
		}
		return whole.ReconstructedResponse()
	}
	ask := func() string {
		answer, err := get()
		testbed.Check(c, "ask", err)
		said := answer.OutputText()
		var results []responses.ResponseInputItemUnionParam
		for _, item := range answer.Output {
			switch item := item.AsAny().(type) {
			case responses.ResponseReasoningItem:
				*input = append(*input, responses.ResponseInputItemUnionParam{OfReasoning: new(item.ToParam())})
			case responses.ResponseOutputMessage:
				*input = append(*input, responses.ResponseInputItemUnionParam{OfOutputMessage: new(item.ToParam())})
			case responses.ResponseFunctionToolCall:
				said += " " + item.Name + item.Arguments
				*input = append(*input, responses.ResponseInputItemUnionParam{OfFunctionCall: new(item.ToParam())})
				result := responses.ResponseInputItemFunctionCallOutputParam{CallID: openai.String(item.CallID)}
				result.Output.OfString = openai.String(item.Name + " is fine")
				results = append(results, responses.ResponseInputItemUnionParam{OfFunctionCallOutput: &result})
			}
		}
		*input = append(*input, results...)
		return fmt.Sprint(said, " ", answer.Usage.InputTokens)
	}
	return ask(), ask()
}

func messagesLoop(c caller) (first, second string) {
	sdk := anthropic.NewClient(anthropicoption.WithBaseURL(c.url), anthropicoption.WithAPIKey("unused"), anthropicoption.WithMaxRetries(0),
		anthropicoption.WithRequestTimeout(testbed.Patience))
	params := anthropic.MessageNewParams{
		Model: "m", MaxTokens: 2000, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Go"))},
		Thinking: anthropic.ThinkingConfigParamOfEnabled(1024),
	}
	for _, name := range []string{"weather", "time"} {
		params.Tools = append(params.Tools, anthropic.ToolUnionParamOfTool(anthropic.ToolInputSchemaParam{Properties: json.RawMessage("{}")}, name))
	}
	get := func() (*anthropic.Message, error) {
		if !c.streamed {
			return sdk.Messages.New(c.Context(), params)
		}
		var whole anthropic.Message
		events := sdk.Messages.NewStreaming(c.Context(), params)
		for events.Next() {
			testbed.Check(c, "accumulate", whole.Accumulate(events.Current()))
			if events.Current().Delta.Text != "" {
				c.gotText()
			}
		}
		return &whole, events.Err()
	}
	ask := func() (said string) {
		answer, err := get()
		testbed.Check(c, "ask", err)
		var results []anthropic.ContentBlockParamUnion
		for _, block := range answer.Content {
			said += block.Text
			if block.Type == "tool_use" {
				said += " " + block.Name + string(block.Input)
				results = append(results, anthropic.NewToolResultBlock(block.ID, block.Name+" is fine", false))
			}
		}
		params.Messages = append(params.Messages, answer.ToParam(), anthropic.NewUserMessage(results...))
		return fmt.Sprint(said, " ", answer.Usage.InputTokens+answer.Usage.CacheReadInputTokens+answer.Usage.CacheCreationInputTokens)
	}
	return ask(), ask()
}
