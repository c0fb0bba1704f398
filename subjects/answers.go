package subjects

import (
	"context"
	"fmt"
	"strings"
)

func answerKey(id, call string) string { return jobsPrefix + "answer." + id + "." + orAny(call) }

// StoreAnswer stores the body of a kept job's response, and notes in the response where it is.
// The place is the call's own, so a worker that lost its lease cannot overwrite the winner's answer.
// The body is stored bare, for services that read it over NATS; the outcome carries the version.
func (b *Bus) StoreAnswer(ctx context.Context, id, call string, response *Response, body []byte) error {
	payload := Payload{Body: body}
	err := b.OffloadBody(ctx, Owner{ID: id}, &payload)
	if response.Blob = payload.Blob; err == nil && payload.Blob == "" {
		response.Key = strings.TrimPrefix(answerKey(id, call), jobsPrefix)
		_, err = b.jobs.publish(ctx, answerKey(id, call), body, nil)
	}
	if err != nil {
		return fmt.Errorf("store the answer of %s: %w", id, err)
	}
	return nil
}

// Answer reads the body of a stored response. It is ErrNotFound once the job is erased.
func (b *Bus) Answer(ctx context.Context, response *Response) ([]byte, error) {
	if response.Blob != "" {
		return b.LoadBody(ctx, Payload{Blob: response.Blob})
	}
	msg, err := b.jobs.last(ctx, jobsPrefix+response.Key)
	return msg.Data, err
}

// DropAnswer removes an answer whose outcome did not come first.
func (b *Bus) DropAnswer(ctx context.Context, response *Response) error {
	if response.Blob != "" {
		return b.DeleteBlob(ctx, response.Blob)
	}
	return b.removeKeys(ctx, jobsPrefix+response.Key)
}
