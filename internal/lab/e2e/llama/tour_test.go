package llama

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const system, question, maxTokens = "Be brief.", "Why is the sky blue?", 12

// tooLong does not fit the server's context.
var tooLong = strings.Repeat("a b c ", 400)

func clients(url string) (openai.Client, anthropic.Client) {
	return openai.NewClient(option.WithBaseURL(url+"/v1"), option.WithAPIKey("unused")),
		anthropic.NewClient(anthropicoption.WithBaseURL(url), anthropicoption.WithAPIKey("unused"))
}

func goTour(t *testing.T, url string) tour {
	openAI, claude := clients(url)
	results := tour{}
	for _, model := range models {
		results.chat(t, openAI, model)
		results.messages(t, claude, model)
	}
	results.completions(t, openAI)
	results.responses(t, openAI)
	results.embeddings(t, openAI)

	counted := must(claude.Messages.CountTokens(t.Context(), anthropic.MessageCountTokensParams{
		Model: viaAnthropic, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(question))},
	}))(t)
	results.add("count tokens", fmt.Sprint(counted.InputTokens), 0, 0)
	if !slices.ContainsFunc(must(openAI.Models.List(t.Context()))(t).Data, func(m openai.Model) bool { return m.ID == "tiny" || m.ID == viaOpenAI }) {
		t.Error("OpenAI's SDK does not list the model")
	}
	results.add("models", fmt.Sprint(len(must(claude.Models.List(t.Context(), anthropic.ModelListParams{}))(t).Data) > 0), 0, 0)
	return results
}

func (r tour) add(name, text string, input, output int64) {
	r[name] = result{http.StatusOK, text, input, output}
}

func (r tour) chat(t *testing.T, client openai.Client, model string) {
	add := func(name string, c *openai.ChatCompletion) {
		r.add(name+model, c.Choices[0].Message.Content+"|"+c.Choices[0].FinishReason, c.Usage.PromptTokens, c.Usage.CompletionTokens)
	}
	params := openai.ChatCompletionNewParams{
		Model: model, MaxTokens: openai.Int(maxTokens),
		Messages: []openai.ChatCompletionMessageParamUnion{openai.SystemMessage(system), openai.UserMessage(question)},
	}
	add("chat ", must(client.Chat.Completions.New(t.Context(), params))(t))

	streamed := params
	streamed.StreamOptions.IncludeUsage = openai.Bool(true)
	var joined openai.ChatCompletionAccumulator
	stream := client.Chat.Completions.NewStreaming(t.Context(), streamed)
	for stream.Next() {
		joined.AddChunk(stream.Current())
	}
	add("streamed chat ", must(&joined.ChatCompletion, stream.Err())(t))

	params.Messages[1] = openai.UserMessage(tooLong)
	_, err := client.Chat.Completions.New(t.Context(), params)
	if refusal, ok := errors.AsType[*openai.Error](err); ok {
		r["refused chat "+model] = result{Status: refusal.StatusCode, Text: refusal.Message}
	}
}

func (r tour) messages(t *testing.T, client anthropic.Client, model string) {
	add := func(name string, m *anthropic.Message) {
		r.add(name+model, m.Content[0].Text+"|"+string(m.StopReason), m.Usage.InputTokens, m.Usage.OutputTokens)
	}
	params := anthropic.MessageNewParams{
		Model: model, MaxTokens: maxTokens, System: []anthropic.TextBlockParam{{Text: system}},
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(question))},
	}
	add("messages ", must(client.Messages.New(t.Context(), params))(t))

	var joined anthropic.Message
	stream := client.Messages.NewStreaming(t.Context(), params)
	for stream.Next() {
		testbed.Check(t, "join the events", joined.Accumulate(stream.Current()))
	}
	add("streamed messages ", must(&joined, stream.Err())(t))

	params.Messages[0] = anthropic.NewUserMessage(anthropic.NewTextBlock(tooLong))
	_, err := client.Messages.New(t.Context(), params)
	if refusal, ok := errors.AsType[*anthropic.Error](err); ok {
		r["refused messages "+model] = result{Status: refusal.StatusCode, Text: gjson.Get(refusal.RawJSON(), "error.message").Str}
	}
}

func (r tour) completions(t *testing.T, client openai.Client) {
	params := openai.CompletionNewParams{
		Model: viaOpenAI, MaxTokens: openai.Int(maxTokens), Prompt: openai.CompletionNewParamsPromptUnion{OfString: openai.String(question)},
	}
	whole := must(client.Completions.New(t.Context(), params))(t)
	r.add("completions", whole.Choices[0].Text, whole.Usage.PromptTokens, whole.Usage.CompletionTokens)

	text, stream := "", client.Completions.NewStreaming(t.Context(), params)
	for stream.Next() {
		for _, choice := range stream.Current().Choices {
			text += choice.Text
		}
	}
	// The caller has not asked for the stream's counts, but the ledger must have them.
	r.add("streamed completions", must(text, stream.Err())(t), whole.Usage.PromptTokens, whole.Usage.CompletionTokens)
}

func (r tour) responses(t *testing.T, client openai.Client) {
	params := responses.ResponseNewParams{
		Model: viaOpenAI, MaxOutputTokens: openai.Int(maxTokens), Input: responses.ResponseNewParamsInputUnion{OfString: openai.String(question)},
	}
	whole := must(client.Responses.New(t.Context(), params))(t)
	r.add("responses", whole.OutputText(), whole.Usage.InputTokens, whole.Usage.OutputTokens)

	var usage responses.ResponseUsage
	text, stream := "", client.Responses.NewStreaming(t.Context(), params)
	for stream.Next() {
		text, usage = text+stream.Current().Delta, stream.Current().Response.Usage
	}
	r.add("streamed responses", must(text, stream.Err())(t), usage.InputTokens, usage.OutputTokens)
}

func (r tour) embeddings(t *testing.T, client openai.Client) {
	for name, input := range map[string]openai.EmbeddingNewParamsInputUnion{
		"text":           {OfString: openai.String(question)},
		"texts":          {OfArrayOfStrings: []string{system, question}},
		"tokens":         {OfArrayOfTokens: []int64{260, 261, 262}},
		"list of tokens": {OfArrayOfTokenArrays: [][]int64{{260, 261}, {262}}},
	} {
		answer := must(client.Embeddings.New(t.Context(), openai.EmbeddingNewParams{Model: viaOpenAI, Input: input}))(t)
		r.add("embeddings of "+name, gjson.Get(answer.RawJSON(), "data.#.embedding").Raw, answer.Usage.PromptTokens, 0)
	}
}
