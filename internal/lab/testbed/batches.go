package testbed

import (
	"bytes"
	"fmt"
	"mime/multipart"
	"net/http"
	"strings"

	"github.com/sluice-llm/sluice/internal/api"
)

// StartBatch uploads a file with a chat for each prompt, which is also its custom_id, and starts a batch of it.
func (c *Client) StartBatch(prompts ...string) api.Batch {
	c.t.Helper()
	var lines strings.Builder
	for _, prompt := range prompts {
		fmt.Fprintf(&lines, `{"custom_id": %s, "body": %s}`+"\n", c.quote(prompt), c.ChatBody(prompt))
	}
	return c.StartBatchOf(lines.String())
}

// StartBatchOf uploads a file of chats, and starts a batch of it.
func (c *Client) StartBatchOf(lines string) api.Batch {
	c.t.Helper()
	return c.StartBatchAt(ChatPath, lines)
}

// StartBatchAt is StartBatchOf for any route.
func (c *Client) StartBatchAt(endpoint, lines string) api.Batch {
	c.t.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	Check(c.t, "write a form", form.WriteField("purpose", api.PurposeBatch))
	content, err := form.CreateFormFile("file", "in.jsonl")
	Check(c.t, "write a form", err)
	fmt.Fprint(content, lines)
	Check(c.t, "write a form", form.Close())
	file := Decode[api.File](c.With("Content-Type", form.FormDataContentType()).Post("/v1/files", &body), http.StatusOK)
	request := api.BatchRequest{InputFileID: file.ID, Endpoint: endpoint, CompletionWindow: "24h"}
	return Decode[api.Batch](c.Post("/v1/batches", request), http.StatusOK)
}

// Batch reads a batch, which must exist.
func (c *Client) Batch(id string) api.Batch {
	c.t.Helper()
	return Decode[api.Batch](c.Get("/v1/batches/"+id), http.StatusOK)
}

// WaitForBatch waits until a batch has ended.
func (c *Client) WaitForBatch(id string) (batch api.Batch) {
	c.t.Helper()
	Eventually(c.t, id+" to end", func() bool {
		batch = c.Batch(id)
		return batch.Status.Ended()
	})
	return batch
}
