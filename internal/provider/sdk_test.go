package provider

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"github.com/sluice-llm/sluice/internal/lab/wiretest"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

type httpSink struct{ http.ResponseWriter }

func (s httpSink) Start(header map[string]string) error {
	s.Header().Set("Content-Type", header["content-type"])
	return nil
}

func (s httpSink) Events(events []byte) error {
	_, err := s.Write(events)
	return err
}

// sdks returns both official SDKs, pointed at the least server that can stand before a Client.
func sdks(t *testing.T, api wire.API, provider http.HandlerFunc) (openai.Client, anthropic.Client) {
	client := speaking(api).serve(t, provider)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e, sink := wire.Endpoint(r.URL.Path), httpSink{w}
		body, _ := io.ReadAll(r.Body)
		summary, _ := wire.Inspect(e, body)
		result := client.Do(r.Context(), Call{Endpoint: e, Body: body, Stream: summary.Stream}, sink)
		switch {
		case result.Kind == Cut:
			_ = sink.Events(wire.ErrorEvent(e, result.Status, result.Code, result.Message))
		case summary.Stream && result.Kind != Answered:
			_ = sink.Start(map[string]string{"content-type": contentEvents})
			_ = sink.Events(wire.ProviderErrorEvent(e, result.Status, result.Body))
		case !summary.Stream:
			_ = sink.Start(result.Header)
			_ = sink.Events(result.Body)
		}
	}))
	t.Cleanup(front.Close)
	return openai.NewClient(openaioption.WithBaseURL(front.URL+"/v1"), openaioption.WithAPIKey("k"), openaioption.WithMaxRetries(0)),
		anthropic.NewClient(anthropicoption.WithBaseURL(front.URL), anthropicoption.WithAPIKey("k"), anthropicoption.WithMaxRetries(0))
}

func askChat(t *testing.T, sdk openai.Client, stream bool, turns ...openai.ChatCompletionMessageParamUnion) (*openai.ChatCompletion, error) {
	params := openai.ChatCompletionNewParams{Model: "m", Messages: append([]openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hi")}, turns...)}
	if !stream {
		return sdk.Chat.Completions.New(t.Context(), params)
	}
	params.StreamOptions.IncludeUsage = openai.Bool(true)
	var whole openai.ChatCompletionAccumulator
	chunks := sdk.Chat.Completions.NewStreaming(t.Context(), params)
	defer chunks.Close()
	for chunks.Next() {
		if !whole.AddChunk(chunks.Current()) {
			t.Errorf("the SDK refused %s", chunks.Current().RawJSON())
		}
	}
	return &whole.ChatCompletion, chunks.Err()
}

func askMessages(t *testing.T, sdk anthropic.Client, stream bool, turns ...anthropic.MessageParam) (*anthropic.Message, error) {
	params := anthropic.MessageNewParams{Model: "m", MaxTokens: 5, Messages: append([]anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Hi"))}, turns...)}
	if !stream {
		return sdk.Messages.New(t.Context(), params)
	}
	var whole anthropic.Message
	events := sdk.Messages.NewStreaming(t.Context(), params)
	defer events.Close()
	for events.Next() {
		if err := whole.Accumulate(events.Current()); err != nil {
			return nil, err
		}
	}
	return &whole, events.Err()
}

func askResponses(t *testing.T, sdk openai.Client) (string, error) {
	events := sdk.Responses.NewStreaming(t.Context(), responses.ResponseNewParams{Model: "m"})
	defer events.Close()
	var deltas string
	for events.Next() {
		deltas += events.Current().Delta
	}
	return deltas, events.Err()
}

func TestSDKsRoundTripToolCallsWithEitherProvider(t *testing.T) {
	for name, c := range map[string]struct {
		api    wire.API
		answer string
		stream bool
	}{
		"openai whole":       {wire.OpenAI, wiretest.ChatAnswer, false},
		"openai stream":      {wire.OpenAI, wiretest.ChatStream, true},
		"openai replayed":    {wire.OpenAI, wiretest.ChatAnswer, true},
		"anthropic whole":    {wire.Anthropic, wiretest.MessagesAnswer, false},
		"anthropic stream":   {wire.Anthropic, wiretest.MessagesStream, true},
		"anthropic replayed": {wire.Anthropic, wiretest.MessagesAnswer, true},
	} {
		t.Run(name, func(t *testing.T) {
			chatSDK, messagesSDK := sdks(t, c.api, reply(200, c.answer))

			completion, err := askChat(t, chatSDK, c.stream)
			if err != nil {
				t.Fatal(err)
			}
			choice := completion.Choices[0]
			got := fmt.Sprint(choice.FinishReason, " ", completion.Usage.PromptTokens, completion.Usage.PromptTokensDetails.CachedTokens, " ", choice.Message.Content)
			for _, call := range choice.Message.ToolCalls {
				got += " " + call.ID + ":" + call.Function.Name + call.Function.Arguments
			}
			if want := `tool_calls 1103 1000 Héllo a:weather{"city":"Oslo"} b:time{}`; got != want {
				t.Errorf("chat: got %s, want %s", got, want)
			}
			_, err = askChat(t, chatSDK, c.stream, choice.Message.ToParam(), openai.ToolMessage("Rain", "a"), openai.ToolMessage("Noon", "b"))
			if err != nil {
				t.Error(err)
			}

			message, err := askMessages(t, messagesSDK, c.stream)
			if err != nil {
				t.Fatal(err)
			}
			got = fmt.Sprintln(message.StopReason, message.Usage.InputTokens, message.Usage.CacheReadInputTokens, message.Usage.OutputTokens)
			for _, block := range message.Content {
				got += " " + block.Text + block.ID + ":" + block.Name + string(block.Input)
			}
			if want := "tool_use 3 1000 9\n" + ` Héllo: a:weather{"city":"Oslo"} b:time{}`; got != want {
				t.Errorf("messages: got %s, want %s", got, want)
			}
			results := anthropic.NewUserMessage(anthropic.NewToolResultBlock("a", "Rain", false), anthropic.NewToolResultBlock("b", "Noon", false))
			if again, err := askMessages(t, messagesSDK, c.stream, message.ToParam(), results); err != nil || again.StopReason != "tool_use" {
				t.Errorf("the results got %+v, %v", again, err)
			}
		})
	}
}

func TestSDKReadsAReplayedResponse(t *testing.T) {
	sdk, _ := sdks(t, wire.OpenAI, reply(200, wiretest.ResponsesAnswer))
	if deltas, err := askResponses(t, sdk); err != nil || deltas != `Héllo{"city":"Oslo"}{}` {
		t.Errorf("got %q, %v", deltas, err)
	}
}

func TestSDKsRaiseErrorEvents(t *testing.T) {
	cut := func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "responses") {
			reset(wiretest.Named(`{"type":"response.output_text.delta","delta":"Hi"}`))(w, r)
		}
		reset(wiretest.ChatStart+wiretest.ChatText)(w, r)
	}
	for want, provider := range map[string]http.HandlerFunc{
		"is incomplete": cut,
		"Too long":      reply(400, "{\n\"error\":{\"message\":\"Too long\"}}"),
		"status 502":    reply(502, "<html>"),
	} {
		openaiSDK, anthropicSDK := sdks(t, wire.OpenAI, provider)
		_, chatErr := askChat(t, openaiSDK, true)
		_, responsesErr := askResponses(t, openaiSDK)
		_, messagesErr := askMessages(t, anthropicSDK, true)
		for i, err := range []error{chatErr, responsesErr, messagesErr} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("SDK %d: got %v, want an error with %q", i, err, want)
			}
		}
	}
}
