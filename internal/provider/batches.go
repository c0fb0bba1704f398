package provider

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

// tagKey is the key of a batch's metadata that holds Sluice's tag.
const tagKey = "sluice_intent"

// Batches is a client of one provider's batch API. Unless its context ends, a method's error is a *BatchError.
type Batches struct {
	client *Client
	// patience is how long a reply may take, beside the time for an upload.
	patience time.Duration
	// inline is set for Anthropic, whose batches have their lines in the request, and so no files and no tag.
	inline bool
	path   string
}

// Batches returns a client of the provider's batch API.
func (c *Client) Batches(patience time.Duration) *Batches {
	if c.address.api == wire.Anthropic {
		return &Batches{client: c, patience: patience, inline: true, path: "/messages/batches"}
	}
	return &Batches{client: c, patience: patience, path: "/batches"}
}

// Tagged reports whether the provider's batches carry a tag. If not, only its results prove whose a batch is.
func (b *Batches) Tagged() bool { return !b.inline }

// NewBatch is a batch to make.
type NewBatch struct {
	Tag   string
	Route wire.Endpoint
	// Content has Size bytes. Upload reads it or, if that returns no File, Create does.
	Content io.Reader
	Size    int64
	File    string
}

// RemoteBatch is a batch as its provider describes it.
type RemoteBatch struct {
	ID string
	// Status is the provider's word, if it is a known one.
	Status     string
	Ended      bool
	Cancelling bool
	// Lines counts all its lines, and Done those that have finished. Anthropic counts none before the end.
	Lines, Done int
	// Files hold its results.
	Files []string
	// Refusal is set if the provider turned the batch away after taking it. No line has then run.
	Refusal *BatchError

	tag, input string
	createdAt  time.Time
}

var (
	openStatuses  = []string{"validating", "in_progress", "finalizing", "cancelling", "canceling"}
	endedStatuses = []string{"completed", "failed", "expired", "cancelled", "canceled", "ended"}
)

// describe reads loosely: Azure has capitals, empty ids and null counts.
func (b *Batches) describe(object gjson.Result) RemoteBatch {
	status, counts := strings.ToLower(object.Get("status").Str+object.Get("processing_status").Str), object.Get("request_counts")
	batch := RemoteBatch{
		ID: object.Get("id").Str, Ended: slices.Contains(endedStatuses, status), Cancelling: strings.HasPrefix(status, "cancel"),
		tag: object.Get("metadata." + tagKey).Str, input: object.Get("input_file_id").Str, createdAt: object.Get("created_at").Time(),
	}
	if created := object.Get("created_at"); created.Type == gjson.Number {
		batch.createdAt = time.Unix(created.Int(), 0)
	}
	if batch.Ended || slices.Contains(openStatuses, status) {
		batch.Status = status
	}
	for _, name := range []string{"completed", "failed", "succeeded", "errored", "canceled", "expired"} {
		batch.Done += int(counts.Get(name).Int())
	}
	batch.Lines = max(int(counts.Get("total").Int()), batch.Done+int(counts.Get("processing").Int()))
	for _, name := range []string{"output_file_id", "error_file_id"} {
		if file := object.Get(name).Str; file != "" {
			batch.Files = append(batch.Files, file)
		}
	}
	// The counts can be null although lines have run, and can call every line failed although none has.
	hasOutput := object.Get("output_file_id").Str != ""
	if counts.Get("completed").Int() > 0 && !hasOutput {
		batch.Ended = false // lines are billed, so their file is still to come
	} else if status == "failed" && !hasOutput && (batch.Done == 0 || len(batch.Files) == 0) {
		batch.Refusal = b.failedValidation(object.Get("errors"))
	}
	return batch
}

func fileName(tag string) string { return tag + ".jsonl" }

// Upload stores a batch's content as a file, if the provider's batches have one, and returns its id once it can be used.
// The id can come with an error.
func (b *Batches) Upload(ctx context.Context, batch NewBatch) (file string, err error) {
	if b.inline {
		return "", nil
	}
	var frame bytes.Buffer // writes to it cannot fail
	form := multipart.NewWriter(&frame)
	_ = form.WriteField("purpose", "batch")
	_, _ = form.CreateFormFile("file", fileName(batch.Tag))
	opening := frame.Len()
	_ = form.Close()
	object, err := b.ask(ctx, batchCall{
		step: "store a batch's file", method: http.MethodPost, path: "/files", contentType: form.FormDataContentType(), size: int64(frame.Len()) + batch.Size,
		body: io.MultiReader(bytes.NewReader(frame.Bytes()[:opening]), batch.Content, bytes.NewReader(frame.Bytes()[opening:])),
	})
	file = object.Get("id").Str
	// Azure takes a while to import a file.
	const mostAsks = 40
	for range mostAsks {
		if status := strings.ToLower(object.Get("status").Str); err != nil || status != "pending" && status != "running" {
			break
		} else if !async.Sleep(ctx, b.patience/8) {
			return file, ctx.Err()
		}
		object, err = b.ask(ctx, batchCall{step: "describe a file", method: http.MethodGet, path: "/files/" + file})
	}
	if err == nil && file == "" {
		err = b.noReply("store a batch's file")
	}
	return file, err
}

// Create makes the batch. After BatchUnsure it may exist, and be billed.
func (b *Batches) Create(ctx context.Context, batch NewBatch) (RemoteBatch, error) {
	call := batchCall{step: "make a batch", method: http.MethodPost, path: b.path, contentType: contentJSON}
	if b.inline {
		const opening, closing = `{"requests":[`, `]}`
		lines := batch.Size - 1 // without the last comma
		call.body = io.MultiReader(strings.NewReader(opening), io.LimitReader(batch.Content, lines), strings.NewReader(closing))
		call.size = int64(len(opening)+len(closing)) + lines
	} else {
		route := string(batch.Route)
		if b.client.address.api == wire.Azure {
			route = strings.TrimPrefix(route, "/v1")
		}
		body, _ := json.Marshal(struct { // strings always encode
			File     string            `json:"input_file_id"`
			Endpoint string            `json:"endpoint"`
			Window   string            `json:"completion_window"`
			Metadata map[string]string `json:"metadata"`
		}{batch.File, route, "24h", map[string]string{tagKey: batch.Tag}})
		call.body, call.size = bytes.NewReader(body), int64(len(body))
	}
	return b.askAbout(ctx, call)
}

func (b *Batches) askAbout(ctx context.Context, call batchCall) (RemoteBatch, error) {
	object, err := b.ask(ctx, call)
	batch := b.describe(object)
	if err == nil && batch.ID == "" {
		err = b.noReply(call.step)
	}
	return batch, err
}

// Get describes a batch.
func (b *Batches) Get(ctx context.Context, id string) (RemoteBatch, error) {
	return b.askAbout(ctx, batchCall{step: "describe a batch", method: http.MethodGet, path: b.path + "/" + id})
}

// Cancel asks the provider to start no more of a batch's lines.
func (b *Batches) Cancel(ctx context.Context, id string) error {
	_, err := b.ask(ctx, batchCall{step: "cancel a batch", method: http.MethodPost, path: b.path + "/" + id + "/cancel"})
	return err
}

// Ping reports whether the batch API answers.
func (b *Batches) Ping(ctx context.Context) error {
	_, err := b.ask(ctx, batchCall{step: "list its batches", method: http.MethodGet, path: b.path, query: url.Values{"limit": {"1"}}})
	return err
}

// Sought is a batch that may have been made.
type Sought struct {
	Tag, File string
	Lines     int
	// From and Until bound its time of creation, with room for the provider's clock.
	From, Until time.Time
}

// Find returns the ids of the batches that fit. Unless the provider is Tagged, they may be someone else's.
func (b *Batches) Find(ctx context.Context, sought Sought) (ids []string, err error) {
	err = b.list(ctx, batchCall{step: "list its batches", path: b.path, query: url.Values{}}, sought.From, func(object gjson.Result) {
		batch := b.describe(object)
		fits := batch.tag == sought.Tag || batch.input != "" && batch.input == sought.File
		if b.inline {
			fits = batch.Lines == sought.Lines && !batch.createdAt.Before(sought.From) && !batch.createdAt.After(sought.Until)
		}
		if fits {
			ids = append(ids, batch.ID)
		}
	})
	return ids, err
}

// list visits the items of a list, page by page. If it runs from new to old, it stops once they are older than from.
func (b *Batches) list(ctx context.Context, call batchCall, from time.Time, visit func(gjson.Result)) error {
	const mostPages = 500
	call.method = http.MethodGet
	call.query.Set("limit", "100")
	cursor := "after"
	if b.inline {
		cursor = "after_id"
	}
	for range mostPages {
		page, err := b.ask(ctx, call)
		if err != nil {
			return err
		} else if !page.Get("data").Exists() {
			return b.noReply(call.step)
		}
		items := page.Get("data").Array()
		for _, item := range items {
			visit(item)
		}
		if len(items) == 0 || !page.Get("has_more").Bool() {
			return nil
		}
		first, last := b.describe(items[0]), b.describe(items[len(items)-1])
		if last.createdAt.Before(first.createdAt) && last.createdAt.Before(from) {
			return nil
		}
		call.query.Set(cursor, last.ID)
	}
	return &BatchError{Fault: BatchBusy, Message: b.client.message("lists more than %d pages", mostPages)}
}

// FindUploads returns the ids of the files that Upload stored for a tag, since a time.
func (b *Batches) FindUploads(ctx context.Context, tag string, from time.Time) (ids []string, err error) {
	if b.inline {
		return nil, nil
	}
	err = b.list(ctx, batchCall{step: "list its files", path: "/files", query: url.Values{"purpose": {"batch"}}}, from, func(file gjson.Result) {
		if file.Get("filename").Str == fileName(tag) {
			ids = append(ids, file.Get("id").Str)
		}
	})
	return ids, err
}

// Delete removes the prompts and answers that the provider holds: the files or, at Anthropic, the batch. id may be empty.
func (b *Batches) Delete(ctx context.Context, id string, files ...string) (failed error) {
	var paths []string
	if b.inline && id != "" {
		paths = append(paths, b.path+"/"+id)
	}
	for _, file := range files {
		if file != "" {
			paths = append(paths, "/files/"+file)
		}
	}
	for _, path := range paths {
		reply, err := b.open(ctx, batchCall{step: "delete a batch's data", method: http.MethodDelete, path: path})
		if err == nil {
			reply.Close()
		} else if !HasFault(err, BatchMissing) {
			failed = err
		}
	}
	return failed
}

// HasFault reports whether err is a *BatchError with that fault.
func HasFault(err error, fault BatchFault) bool {
	failure, ok := errors.AsType[*BatchError](err)
	return ok && failure.Fault == fault
}
