package subjects

import (
	"context"
	"fmt"
	"strings"
)

func answerKey(id, call string) string { return jobsPrefix + "answer." + id + "." + orAny(call) }

// StoreAnswer stores the body of a kept job's response, and records its key or blob in the response. Each
// call has its own key, so a worker that lost its lease cannot overwrite the winner's answer. The body has
// no version line, so that services can read it over NATS; the outcome has the version.
func (b *Bus) StoreAnswer(ctx context.Context, id, call string, response *Response, body []byte) error {
	payload := Payload{Body: body}
	err := b.OffloadBody(ctx, Owner{ID: id}, &payload)
	response.Blob = payload.Blob
	if err == nil && payload.Blob == "" {
		response.Key = strings.TrimPrefix(answerKey(id, call), jobsPrefix)
		_, err = b.jobs.Publish(ctx, answerKey(id, call), body, nil)
	}
	if err != nil {
		return fmt.Errorf("store the answer of %s: %w", id, err)
	}
	return nil
}

// Answer reads the body of a stored response. It is ErrNotFound once the job is erased.
func (b *Bus) Answer(ctx context.Context, response *Response) ([]byte, error) {
	return load(b.OpenAnswer(ctx, response))
}

// OpenAnswer is Answer for a reader that streams the body, or that must know its size first.
func (b *Bus) OpenAnswer(ctx context.Context, response *Response) (Content, error) {
	if response.Blob != "" {
		return b.OpenBody(ctx, Payload{Blob: response.Blob})
	}
	msg, err := b.jobs.Last(ctx, jobsPrefix+response.Key)
	return wholeContent(msg.Data), err
}

// DropAnswer removes the answer of a call whose outcome lost to an earlier one.
func (b *Bus) DropAnswer(ctx context.Context, response *Response) error {
	if response.Blob != "" {
		return b.DeleteBlob(ctx, response.Blob)
	}
	return b.removeKeys(ctx, jobsPrefix+response.Key)
}
