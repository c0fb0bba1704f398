package simulator

import (
	"io"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/tidwall/gjson"
)

func TestOpenAIsSDKRunsABatch(t *testing.T) {
	client := openai.NewClient(option.WithBaseURL(serve(t, Options{AnswerTokens: 4})+"/v1"), option.WithAPIKey("any"))
	line := `{"custom_id": "q", "method": "POST", "url": "/v1/chat/completions", "body": {"messages": [{"role": "user", "content": "` + question + `"}]}}`
	input := must(client.Files.New(t.Context(), openai.FileNewParams{File: strings.NewReader(line), Purpose: openai.FilePurposeBatch}))(t)
	made := must(client.Batches.New(t.Context(), openai.BatchNewParams{
		InputFileID: input.ID, Endpoint: openai.BatchNewParamsEndpointV1ChatCompletions, CompletionWindow: openai.BatchNewParamsCompletionWindow24h,
	}))(t)
	listed := must(client.Batches.List(t.Context(), openai.BatchListParams{}))(t).Data
	if len(listed) != 1 || listed[0].ID != made.ID || listed[0].Status != openai.BatchStatusCompleted {
		t.Fatalf("the list is %+v", listed)
	}
	output, err := client.Files.Content(t.Context(), listed[0].OutputFileID)
	if err != nil {
		t.Fatal(err)
	}
	defer output.Body.Close()
	body := gjson.GetBytes(must(io.ReadAll(output.Body))(t), "response.body")
	wantAnswer(t, body.Get("choices.0.message.content").Str, body.Get("usage.prompt_tokens").Int(), body.Get("usage.completion_tokens").Int())
}

func TestAnthropicsSDKRunsABatch(t *testing.T) {
	batches := anthropic.NewClient(anthropicoption.WithBaseURL(serve(t, Options{})), anthropicoption.WithAPIKey("any")).Messages.Batches
	made := must(batches.New(t.Context(), anthropic.MessageBatchNewParams{Requests: []anthropic.MessageBatchNewParamsRequest{{
		CustomID: "q",
		Params:   anthropic.MessageBatchNewParamsRequestParams{Model: Model, MaxTokens: 4, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(question))}},
	}}}))(t)
	results := batches.ResultsStreaming(t.Context(), made.ID, anthropic.MessageBatchResultsParams{})
	defer results.Close()
	if !results.Next() {
		t.Fatal(results.Err())
	}
	message := results.Current().Result.Message
	wantAnswer(t, message.Content[0].Text, message.Usage.InputTokens, message.Usage.OutputTokens)
}
