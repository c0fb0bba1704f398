package cluster

import (
	"bytes"
	"fmt"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// startBatch starts a batch whose lines' prompts are their ids.
func startBatch(t *testing.T, client *testbed.Client, lines int) (id string) {
	t.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	testbed.Check(t, "write a form", form.WriteField("purpose", "batch"))
	file, err := form.CreateFormFile("file", "in.jsonl")
	testbed.Check(t, "write a form", err)
	for i := range lines {
		name := fmt.Sprint("line-", i)
		fmt.Fprintf(file, `{"custom_id": %q, "method": "POST", "url": %q, "body": %s}`+"\n", name, testbed.ChatPath, client.ChatBody(name))
	}
	testbed.Check(t, "write a form", form.Close())
	input := client.With("Content-Type", form.FormDataContentType()).Post("/v1/files", &body).Want(http.StatusOK).Get("id").String()
	request := fmt.Sprintf(`{"input_file_id": %q, "endpoint": %q, "completion_window": "24h"}`, input, testbed.ChatPath)
	return client.Post("/v1/batches", request).Want(http.StatusOK).Get("id").String()
}

func waitForBatch(t *testing.T, client *testbed.Client, id, status string) (batch testbed.Reply) {
	t.Helper()
	testbed.Eventually(t, "a batch to be "+status, func() bool {
		batch = client.Get("/v1/batches/" + id).Want(http.StatusOK)
		return batch.Get("status").String() == status
	})
	return batch
}

// wantBatchOutput waits for a batch, whose output must echo each line once, and returns that file's id.
func wantBatchOutput(t *testing.T, client *testbed.Client, id string, lines int) (file string) {
	t.Helper()
	file = waitForBatch(t, client, id, "completed").Get("output_file_id").String()
	output, echoed := string(client.Get("/v1/files/"+file+"/content").Want(http.StatusOK).Body), map[string]bool{}
	for line := range strings.Lines(output) {
		if name := gjson.Get(line, "custom_id").Str; name == gjson.Get(line, "response.body.choices.0.message.content").Str {
			echoed[name] = true
		}
	}
	if count := strings.Count(output, "\n"); count != lines || len(echoed) != lines {
		t.Fatalf("%d lines gave %d results, %d of them right", lines, count, len(echoed))
	}
	return file
}
