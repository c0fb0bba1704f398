package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"mime/multipart"
	"net/http"
	"strings"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lab/chaos/history"
)

// runBatch sees a batch through the pool. Each line is a job of the history, and the first one's client does the asking.
func (l *load) runBatch(team team) {
	lines := make([]*client, batchLines)
	var file strings.Builder
	for i := range lines {
		line := l.newClient(history.BatchLine, team)
		line.Pooled, lines[i] = true, line
		fmt.Fprintf(&file, `{"custom_id": %q, "body": %s, "sluice": {"feature": %[1]q}}`+"\n", line.Name, line.chatBody(pooledModel))
	}
	asker := lines[0]
	batch, created := asker.createBatch(file.String())
	if !created {
		asker.Unfinished = "its batch to be accepted"
		return
	}
	for _, line := range lines {
		line.Accepted = l.clock.now()
	}
	results := asker.batchResults(batch)
	for _, line := range lines {
		if answers := results[line.Name]; len(answers) == 1 {
			line.ID = answers[0].RequestID
			line.noteAnswer(answers[0].Body)
		} else {
			line.Unfinished = fmt.Sprintf("one answer in the output of %s, which had %d", batch.ID, len(answers))
		}
	}
}

// createBatch is safe to repeat: a second upload is only a spare file, and the batch has a key.
func (c *client) createBatch(lines string) (batch api.Batch, ok bool) {
	// Writes to a buffer do not fail.
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	_ = form.WriteField("purpose", api.PurposeBatch)
	content, _ := form.CreateFormFile("file", "in.jsonl")
	fmt.Fprint(content, lines)
	_ = form.Close()

	upload := post("/v1/files", body.String())
	upload.header = http.Header{"Content-Type": {form.FormDataContentType()}}
	var file api.File
	if _, ok := c.insistOn(upload, &file); !ok {
		return batch, false
	}
	c.nextEdge()
	create := post("/v1/batches", fmt.Sprintf(`{"input_file_id": %q, "endpoint": %q}`, file.ID, chatPath))
	create.header = http.Header{api.HeaderIdempotencyKey: {c.Name}}
	_, ok = c.insistOn(create, &batch)
	return batch, ok
}

// batchResults waits for the batch's end, and returns the answers in its output by their lines' names.
func (c *client) batchResults(batch api.Batch) map[string][]api.BatchResponse {
	for !batch.Status.Ended() && async.Sleep(c.ctx, retryPause) {
		c.nextEdge()
		if _, ok := c.insistOn(get("/v1/batches/"+batch.ID), &batch); !ok {
			return nil
		}
	}
	if batch.OutputFileID == nil {
		return nil
	}
	c.nextEdge()
	output, _ := c.insist(get("/v1/files/" + *batch.OutputFileID + "/content"))
	answers := map[string][]api.BatchResponse{}
	for line := range bytes.Lines(output.body) {
		var result api.BatchResult
		if json.Unmarshal(line, &result) == nil && result.Response != nil {
			answers[result.CustomID] = append(answers[result.CustomID], *result.Response)
		}
	}
	return answers
}
