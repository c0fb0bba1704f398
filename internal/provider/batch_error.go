package provider

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire"
)

// BatchFault is the way in which a step of a remote batch failed.
type BatchFault int

const (
	// BatchUnsure means that the provider may have done what it was asked, since no clear reply came.
	BatchUnsure BatchFault = iota
	// BatchBusy means that it did nothing, and that a later try may pass.
	BatchBusy
	// BatchOverLimit means that the batch is larger than the provider takes, or has room for now.
	BatchOverLimit
	// BatchBarred means that the account or the model cannot use the batch API until someone acts.
	BatchBarred
	// BatchInvalid means that the provider finds fault with the batch's content.
	BatchInvalid
	// BatchMissing means that it has no such batch, file or route.
	BatchMissing
)

// BatchError is a failed step of a remote batch. Its message holds no secret, URL, prompt or provider's text.
type BatchError struct {
	Fault      BatchFault
	Message    string
	RetryAfter time.Duration
	// TokenLimit is the limit on enqueued tokens, if the provider has stated it.
	TokenLimit int64
	// Lines has the error body for each line that the provider blames, by its index from zero.
	Lines map[int][]byte
}

func (e *BatchError) Error() string { return e.Message }

var (
	enqueuedLimit = regexp.MustCompile(`(?i)Limit: ?([\d,]+) enqueued tokens`)
	// blamedRequest reads the start of Anthropic's "requests.3.params.max_tokens: Field required".
	blamedRequest = regexp.MustCompile(`^requests\.(\d+)\.`)

	overLimitCodes = []string{"token_limit_exceeded", "request_limit_exceeded", "too_many_tasks", "maximum_requests_exceeded"}
	noModelCodes   = []string{"model_not_found", "DeploymentNotFound", "invalid_deployment_type", "unsupported_model"}
)

// refusal is the error for a reply that is no success.
func (b *Batches) refusal(step string, reply *http.Response, body []byte) *BatchError {
	status, detail := reply.StatusCode, wire.ReadError(body)
	class := classify(newErrorReply(status, detail, b.client.address.cloud, &Call{}))
	e := &BatchError{Fault: BatchInvalid, Message: b.client.message("refused to %s (status %d)", step, status)}
	switch {
	case slices.Contains(overLimitCodes, detail.Code) || status == http.StatusRequestEntityTooLarge:
		b.overLimit(e, detail.Message)
	case class.kind == Barred:
		e.Fault, e.Message = BatchBarred, b.client.message("%s (status %d)", class.meaning, status)
	case class.kind == Throttled && b.inline: // Anthropic's answer to a full queue
		b.overLimit(e, detail.Message)
	case class.kind == Throttled:
		e.Fault = BatchBusy
	case class.kind == Faulted || status < http.StatusBadRequest:
		e.Fault = BatchUnsure
	case status == http.StatusNotFound:
		e.Fault = BatchMissing
	case status != http.StatusBadRequest && status != http.StatusUnprocessableEntity || slices.Contains(noModelCodes, detail.Code):
		e.Fault = BatchBarred
	default:
		if found := blamedRequest.FindStringSubmatch(detail.Message); found != nil {
			index, _ := strconv.Atoi(found[1]) // too many digits name no line
			e.Lines = map[int][]byte{index: body}
		}
	}
	e.RetryAfter = retryAfter(reply.Header, body, detail.Message, class.kind == Throttled, time.Now())
	return e
}

func (b *Batches) overLimit(e *BatchError, said string) {
	e.Fault, e.Message = BatchOverLimit, b.client.message("has no room for the batch in its queue")
	if found := enqueuedLimit.FindStringSubmatch(said); found != nil {
		e.TokenLimit, _ = strconv.ParseInt(strings.ReplaceAll(found[1], ",", ""), 10, 64)
	}
}

// failedValidation is the error for a batch that the provider took, and then turned away with these errors.
func (b *Batches) failedValidation(errors gjson.Result) *BatchError {
	if !errors.IsArray() {
		errors = errors.Get("data")
	}
	e := &BatchError{Fault: BatchInvalid, Message: b.client.message("found fault with the batch's file"), Lines: map[int][]byte{}}
	for _, item := range errors.Array() {
		switch code, line := item.Get("code").Str, int(item.Get("line").Int()); {
		case slices.Contains(overLimitCodes, code):
			b.overLimit(e, item.Get("message").Str)
			return e
		case slices.Contains(noModelCodes, code):
			e.Fault, e.Message = BatchBarred, b.client.message("says that the model does not exist, or takes no batches")
			return e
		case line > 0:
			e.Lines[line-1] = fmt.Appendf(nil, `{"error":%s}`, item.Raw)
		}
	}
	return e
}
