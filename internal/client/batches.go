package client

import (
	"bytes"
	"context"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/sluice-llm/sluice/internal/api"
)

// Batch is as much of OpenAI's batch object as the command line needs.
type Batch struct {
	ID           string            `json:"id"`
	Status       api.BatchStatus   `json:"status"`
	OutputFileID string            `json:"output_file_id,omitempty"`
	ErrorFileID  string            `json:"error_file_id,omitempty"`
	Metadata     map[string]string `json:"metadata,omitempty"`
	Counts       struct {
		Total     int `json:"total"`
		Completed int `json:"completed"`
		Failed    int `json:"failed"`
	} `json:"request_counts"`
	Errors struct {
		Data []BatchError `json:"data"`
	} `json:"errors,omitzero"`
}

// BatchError is one fault of a batch's file. Line is zero if the fault is the whole file's.
type BatchError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Line    int    `json:"line,omitempty"`
}

// Upload streams a batch file of the given size, and returns its id.
func (c *Client) Upload(ctx context.Context, labels Labels, name string, content io.Reader, size int64) (string, error) {
	// Build the form's head and tail first, so that Content-Length is known without buffering the content.
	var frame bytes.Buffer
	form := multipart.NewWriter(&frame)
	if err := form.WriteField("purpose", "batch"); err != nil {
		return "", err
	}
	if _, err := form.CreateFormFile("file", name); err != nil {
		return "", err
	}
	head := int64(frame.Len())
	if err := form.Close(); err != nil {
		return "", err
	}
	file, err := call[struct{ ID string }](ctx, c, request{method: http.MethodPost, path: "/v1/files", labels: labels, body: stream{
		Reader: io.MultiReader(io.LimitReader(&frame, head), content, &frame),
		size:   int64(frame.Len()) + size, contentType: form.FormDataContentType(),
	}})
	return file.ID, err
}

// Download writes a file's content to w.
func (c *Client) Download(ctx context.Context, fileID string, w io.Writer) error {
	return c.copyReply(ctx, request{method: http.MethodGet, path: "/v1/files/" + url.PathEscape(fileID) + "/content"}, w)
}

type batchRequest struct {
	InputFileID      string            `json:"input_file_id"`
	Endpoint         string            `json:"endpoint"`
	CompletionWindow string            `json:"completion_window"`
	Metadata         map[string]string `json:"metadata"`
}

// CreateBatch starts the lines of an uploaded file.
func (c *Client) CreateBatch(ctx context.Context, labels Labels, fileID, endpoint string, metadata map[string]string) (Batch, error) {
	return call[Batch](ctx, c, request{method: http.MethodPost, path: "/v1/batches", labels: labels, body: batchRequest{
		InputFileID: fileID, Endpoint: endpoint, CompletionWindow: "24h", Metadata: metadata,
	}})
}

func batchPath(id string) string { return "/v1/batches/" + url.PathEscape(id) }

// Batch reads one batch.
func (c *Client) Batch(ctx context.Context, id string) (Batch, error) {
	return call[Batch](ctx, c, request{method: http.MethodGet, path: batchPath(id)})
}

// CancelBatch begins to cancel a batch. The lines that have ended keep their results.
func (c *Client) CancelBatch(ctx context.Context, id string) (Batch, error) {
	return call[Batch](ctx, c, request{method: http.MethodPost, path: batchPath(id) + "/cancel"})
}

type batchList struct {
	Data    []Batch `json:"data"`
	HasMore bool    `json:"has_more"`
}

// FindBatch returns the newest batch for which wanted is true.
func (c *Client) FindBatch(ctx context.Context, wanted func(Batch) bool) (batch Batch, found bool, err error) {
	q := url.Values{"limit": {strconv.Itoa(maxPage)}}
	for {
		page, err := call[batchList](ctx, c, request{method: http.MethodGet, path: "/v1/batches", query: q})
		if err != nil {
			return Batch{}, false, err
		}
		if i := slices.IndexFunc(page.Data, wanted); i >= 0 {
			return page.Data[i], true, nil
		}
		if !page.HasMore || len(page.Data) == 0 {
			return Batch{}, false, nil
		}
		q.Set("after", page.Data[len(page.Data)-1].ID)
	}
}
