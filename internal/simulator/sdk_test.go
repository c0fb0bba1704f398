package simulator

import (
	"context"
	"net"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
)

const (
	question = "Why is the sky blue?" // 20 bytes, so 5 tokens.
	answer   = `[simulated] You said: "Why is the sky blue?". No model`
)

func serve(t *testing.T, options Options) string {
	t.Helper()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- New(options).Serve(ctx, listener) }()
	t.Cleanup(func() {
		stop()
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	return "http://" + listener.Addr().String()
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func wantAnswer(t *testing.T, text string, inputTokens, outputTokens int64) {
	t.Helper()
	if text != answer || inputTokens != 5 || outputTokens != 4 {
		t.Errorf("got %q for %d and %d tokens, want %q for 5 and 4", text, inputTokens, outputTokens, answer)
	}
}

func openAIClient(t *testing.T) openai.Client {
	url := serve(t, Options{AnswerTokens: 4, Key: "secret"})
	return openai.NewClient(option.WithBaseURL(url+"/v1"), option.WithAPIKey("secret"))
}

func TestOpenAISDKReadsChat(t *testing.T) {
	client := openAIClient(t)
	params := openai.ChatCompletionNewParams{Model: "m", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(question)}}
	whole := must(client.Chat.Completions.New(t.Context(), params))(t)
	wantAnswer(t, whole.Choices[0].Message.Content, whole.Usage.PromptTokens, whole.Usage.CompletionTokens)

	params.StreamOptions.IncludeUsage = openai.Bool(true)
	var joined openai.ChatCompletionAccumulator
	stream := client.Chat.Completions.NewStreaming(t.Context(), params)
	for stream.Next() {
		joined.AddChunk(stream.Current())
	}
	must(0, stream.Err())(t)
	wantAnswer(t, joined.Choices[0].Message.Content, joined.Usage.PromptTokens, joined.Usage.CompletionTokens)

	params.MaxCompletionTokens = openai.Int(1)
	if cut := must(client.Chat.Completions.New(t.Context(), params))(t).Choices[0]; cut.Message.Content != Marker || cut.FinishReason != "length" {
		t.Errorf("one token gives %s", cut.RawJSON())
	}
}

func TestOpenAISDKReadsCompletionsEmbeddingsAndModels(t *testing.T) {
	client := openAIClient(t)
	params := openai.CompletionNewParams{Model: "m", Prompt: openai.CompletionNewParamsPromptUnion{OfString: openai.String(question)}}
	whole := must(client.Completions.New(t.Context(), params))(t)
	wantAnswer(t, whole.Choices[0].Text, whole.Usage.PromptTokens, whole.Usage.CompletionTokens)

	params.StreamOptions.IncludeUsage = openai.Bool(true)
	var text strings.Builder
	stream := client.Completions.NewStreaming(t.Context(), params)
	var usage openai.CompletionUsage
	for stream.Next() {
		for _, choice := range stream.Current().Choices {
			text.WriteString(choice.Text)
		}
		usage = stream.Current().Usage
	}
	must(0, stream.Err())(t)
	wantAnswer(t, text.String(), usage.PromptTokens, usage.CompletionTokens)

	input := openai.EmbeddingNewParamsInputUnion{OfArrayOfStrings: []string{"a", "b", "a"}}
	vectors := must(client.Embeddings.New(t.Context(), openai.EmbeddingNewParams{Model: "m", Input: input}))(t).Data
	if a, b, again := vectors[0].Embedding[0], vectors[1].Embedding[0], vectors[2].Embedding[0]; a == b || a != again {
		t.Errorf("a, b and a begin with %v, %v and %v", a, b, again)
	}
	if listed := must(client.Models.List(t.Context()))(t).Data; len(listed) != 1 || listed[0].ID != Model {
		t.Errorf("the models are %v", listed)
	}
}

func TestOpenAISDKReadsResponses(t *testing.T) {
	client := openAIClient(t)
	params := responses.ResponseNewParams{Model: "m", Input: responses.ResponseNewParamsInputUnion{OfString: openai.String(question)}}
	whole := must(client.Responses.New(t.Context(), params))(t)
	wantAnswer(t, whole.OutputText(), whole.Usage.InputTokens, whole.Usage.OutputTokens)

	var text strings.Builder
	var last responses.ResponseStreamEventUnion
	stream := client.Responses.NewStreaming(t.Context(), params)
	for stream.Next() {
		last = stream.Current()
		text.WriteString(last.Delta)
	}
	must(0, stream.Err())(t)
	wantAnswer(t, text.String(), last.Response.Usage.InputTokens, last.Response.Usage.OutputTokens)
	if last.Type != "response.completed" || last.SequenceNumber != 11 {
		t.Errorf("the last event is %s", last.RawJSON())
	}
}

func TestAnthropicSDKReadsMessages(t *testing.T) {
	url := serve(t, Options{AnswerTokens: 4, Key: "secret"})
	client := anthropic.NewClient(anthropicoption.WithBaseURL(url), anthropicoption.WithAPIKey("secret"))
	messages := []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(question))}
	params := anthropic.MessageNewParams{Model: "m", MaxTokens: 100, Messages: messages}
	whole := must(client.Messages.New(t.Context(), params))(t)
	wantAnswer(t, whole.Content[0].Text, whole.Usage.InputTokens, whole.Usage.OutputTokens)

	var joined anthropic.Message
	stream := client.Messages.NewStreaming(t.Context(), params)
	for stream.Next() {
		must(0, joined.Accumulate(stream.Current()))(t)
	}
	must(0, stream.Err())(t)
	wantAnswer(t, joined.Content[0].Text, joined.Usage.InputTokens, joined.Usage.OutputTokens)

	counted := must(client.Messages.CountTokens(t.Context(), anthropic.MessageCountTokensParams{Model: "m", Messages: messages}))(t)
	if counted.InputTokens != 5 || joined.StopReason != "end_turn" {
		t.Errorf("counted %d tokens; stopped by %q", counted.InputTokens, joined.StopReason)
	}
}
