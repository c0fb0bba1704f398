package batches

import (
	"bufio"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// sdk is the official client, changed only in its base URL.
type sdk struct {
	*testing.T
	openai.Client
}

func newSDK(t *testing.T, s *testbed.Sluice, options ...option.RequestOption) sdk {
	return sdk{t, openai.NewClient(append([]option.RequestOption{option.WithBaseURL(s.URL + "/v1"), option.WithAPIKey("unused")}, options...)...)}
}

func line(id, prompt string, extra ...string) string {
	return fmt.Sprintf(`{"custom_id":%q,"method":"POST","url":"/v1/chat/completions","body":{"model":"m","messages":[{"role":"user","content":%q}]}%s}`+"\n",
		id, prompt, strings.Join(append([]string{""}, extra...), ","))
}

// lines are named n0, n1 and so on, and have their name as their prompt.
func lines(count int) string {
	var file strings.Builder
	for i := range count {
		file.WriteString(line(fmt.Sprint("n", i), fmt.Sprint("n", i)))
	}
	return file.String()
}

func echo(call *testbed.Call) { call.Reply("re: " + call.Prompt) }

func (s sdk) upload(content string) *openai.FileObject {
	s.Helper()
	file, err := s.Files.New(s.Context(), openai.FileNewParams{
		File: openai.File(strings.NewReader(content), "prompts.jsonl", "application/jsonl"), Purpose: openai.FilePurposeBatch,
	})
	testbed.Check(s, "upload", err)
	return file
}

func (s sdk) start(fileID string, options ...option.RequestOption) *openai.Batch {
	s.Helper()
	batch, err := s.Batches.New(s.Context(), openai.BatchNewParams{
		InputFileID: fileID, Endpoint: openai.BatchNewParamsEndpointV1ChatCompletions, CompletionWindow: openai.BatchNewParamsCompletionWindow24h,
	}, options...)
	testbed.Check(s, "create a batch", err)
	return batch
}

func (s sdk) await(id, what string, holds func(*openai.Batch) bool) (batch *openai.Batch) {
	s.Helper()
	testbed.Eventually(s, what, func() bool {
		var err error
		batch, err = s.Batches.Get(s.Context(), id)
		testbed.Check(s, "read the batch", err)
		return holds(batch)
	})
	return batch
}

func (s sdk) awaitEnd(id string, status openai.BatchStatus, completed, failed int64) *openai.Batch {
	s.Helper()
	batch := s.await(id, "the batch's end", func(b *openai.Batch) bool { return api.BatchStatus(b.Status).Ended() })
	if counts := batch.RequestCounts; batch.Status != status || counts.Completed != completed || counts.Failed != failed || counts.Total != completed+failed {
		s.Fatalf("got %s, want %s with %d completed and %d failed", batch.RawJSON(), status, completed, failed)
	}
	return batch
}

func (s sdk) results(fileID string) (results []api.BatchResult) {
	s.Helper()
	reply, err := s.Files.Content(s.Context(), fileID)
	testbed.Check(s, "download", err)
	defer reply.Body.Close()
	scanner := bufio.NewScanner(reply.Body)
	scanner.Buffer(nil, 8<<20)
	for scanner.Scan() {
		var result api.BatchResult
		testbed.Check(s, "read a result", json.Unmarshal(scanner.Bytes(), &result))
		results = append(results, result)
	}
	testbed.Check(s, "read the results", scanner.Err())
	return results
}

// wantEchoes checks that a file has the answers to lines(count), each once and in order.
func (s sdk) wantEchoes(fileID string, count int) {
	s.Helper()
	results := s.results(fileID)
	if len(results) != count {
		s.Fatalf("got %d results, want %d", len(results), count)
	}
	for i, result := range results {
		if name := fmt.Sprint("n", i); result.CustomID != name || result.Error != nil || !strings.Contains(string(result.Response.Body), `"re: `+name+`"`) {
			s.Fatalf("result %d is %s: %+v, %+v", i, result.CustomID, result.Response, result.Error)
		}
	}
}
