package subjects

import (
	"bytes"
	"context"
	"net"
	"strconv"
	"strings"

	"github.com/sluice-llm/sluice/subjects/internal/format"
)

// BatchPart is a group of consecutive lines of a batch, small enough to be read whole.
type BatchPart struct {
	Blob  string `json:"blob"`
	Lines int    `json:"lines"`
	// Bytes is the blob's size, or zero if an older release stored it.
	Bytes int64 `json:"bytes,omitempty"`
}

// BatchLine is a line of a batch that has been checked. Its body holds no line feed.
type BatchLine struct {
	CustomID string `json:"custom_id"`
	Tenant   string `json:"tenant"`
	Feature  string `json:"feature,omitempty"`
	Body     []byte `json:"-"`
}

// StorePart stores lines of a batch.
func (b *Bus) StorePart(ctx context.Context, batch string, lines []BatchLine) (BatchPart, error) {
	var content net.Buffers // the bodies are not copied
	for i := range lines {
		content = append(content, format.Encode(&lines[i], nil))
		if len(lines[i].Body) > 0 {
			content = append(content, []byte("\n"), lines[i].Body)
		}
		content = append(content, []byte("\n\n"))
	}
	name, size, err := b.PutBlob(ctx, Owner{ID: batch}, &content)
	return BatchPart{Blob: name, Lines: len(lines), Bytes: size}, err
}

// PartLines reads the lines of a part.
func (b *Bus) PartLines(ctx context.Context, part BatchPart) ([]BatchLine, error) {
	content, err := b.LoadBody(ctx, Payload{Blob: part.Blob})
	lines := make([]BatchLine, part.Lines)
	for i := 0; i < len(lines) && err == nil; i++ {
		var message []byte
		message, content, _ = bytes.Cut(content, []byte("\n\n"))
		lines[i].Body, err = format.Decode(message, &lines[i])
	}
	return lines, err
}

// DeleteParts removes parts.
func (b *Bus) DeleteParts(ctx context.Context, parts []BatchPart) error {
	for _, part := range parts {
		if err := b.DeleteBlob(ctx, part.Blob); err != nil {
			return err
		}
	}
	return nil
}

// ResultKind says which of a batch's two files a result belongs in.
type ResultKind string

const (
	Output ResultKind = "output"
	Errors ResultKind = "error"
)

func resultKeys(batch string) string { return batchesPrefix + "result." + batch + ".>" }

func resultKey(batch string, kind ResultKind, index string) string {
	return batchesPrefix + "result." + batch + "." + string(kind) + "." + index
}

// StoreResult stores the result of a batch's line, unless the line has one. The batch keeps its own copy,
// since it can run for longer than its first jobs are retained.
func (b *Bus) StoreResult(ctx context.Context, line *BatchPlace, kind ResultKind, text []byte) error {
	payload := Payload{Body: text}
	if err := b.OffloadBody(ctx, Owner{ID: line.Batch}, &payload); err != nil {
		return err
	}
	// A line whose outcome was lost runs again, and may end otherwise. It must not count twice.
	index := strconv.Itoa(line.Index)
	_, _, err := b.batches.Create(ctx, resultKey(line.Batch, kind, index), resultKey(line.Batch, "*", index), format.Encode(&payload, payload.Body))
	return err
}

// LineResult reads a line of a batch's output.
func (b *Bus) LineResult(ctx context.Context, batch string, kind ResultKind, index int) ([]byte, error) {
	return load(b.OpenLineResult(ctx, batch, kind, index))
}

// OpenLineResult is LineResult for a reader that streams the line.
func (b *Bus) OpenLineResult(ctx context.Context, batch string, kind ResultKind, index int) (Content, error) {
	return b.openPayload(ctx, b.batches, resultKey(batch, kind, strconv.Itoa(index)))
}

// CountResults counts a batch's results of one kind. It may miss the newest.
func (b *Bus) CountResults(ctx context.Context, batch string, kind ResultKind) (int, error) {
	return b.batches.CountAfter(ctx, resultKey(batch, kind, "*"), 0)
}

// LineResults says, by their index, which of a batch's lines have a result, and of what kind.
func (b *Bus) LineResults(ctx context.Context, batch string) (map[int]ResultKind, error) {
	state, err := b.batches.Info(ctx, resultKeys(batch))
	results := make(map[int]ResultKind, len(state.Subjects))
	for subject := range state.Subjects {
		kind, digits, _ := strings.Cut(subject[len(resultKeys(batch))-len(">"):], ".")
		if index, err := strconv.Atoi(digits); err == nil {
			results[index] = ResultKind(kind)
		}
	}
	return results, err
}
