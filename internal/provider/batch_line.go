package provider

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire"
)

// maxCustomID is the longest id of a line that every provider takes.
const maxCustomID = 64

// BatchRequest is one call, prepared as a line of a remote batch.
type BatchRequest struct {
	// Route is the provider's. All lines of a batch must have the same.
	Route wire.Endpoint
	// Inputs counts the texts to embed, of which a batch may have only so many.
	Inputs int

	// The line is its id, then these.
	head, end string
	body      []byte
}

const lineOpening = `{"custom_id":"`

// Size is the most bytes that Write writes.
func (r BatchRequest) Size() int64 {
	return int64(len(lineOpening) + maxCustomID + len(r.head) + len(r.body) + len(r.end))
}

// Write adds the line to a batch's content. The id must need no escaping.
func (r BatchRequest) Write(to io.Writer, id string) error {
	_, err := (&net.Buffers{[]byte(lineOpening + id + r.head), r.body, []byte(r.end)}).WriteTo(to)
	return err
}

func (b *Batches) prepare(call Call, route wire.Endpoint) (wire.Exchange, error) {
	target := b.client.target
	target.Server = target.Only(route)
	// The batch is the tier, and a line that names another is refused.
	target.Model, target.Drop, target.Set = call.Model, append(slices.Clone(call.Drop), "service_tier"), call.Set
	return wire.Prepare(target, call.Endpoint, call.Body, false)
}

// Request prepares a call. If that cannot be sent, it returns the result instead.
func (b *Batches) Request(call Call) (BatchRequest, *Result) {
	exchange, err := b.prepare(call, "")
	if err != nil {
		return BatchRequest{}, new(refused(call.Endpoint, err))
	}
	request := BatchRequest{Route: exchange.Endpoint, head: `","params":`, body: exchange.Body, end: "},"}
	if !b.inline {
		request.head, request.end = `","method":"POST","url":"`+string(request.Route)+`","body":`, "}\n"
	}
	if request.Route == wire.Embeddings {
		request.Inputs = wire.EmbeddingInputs(exchange.Body)
	}
	for _, lineBreak := range []string{"\n", "\r"} { // in valid JSON these can only be white space
		if bytes.Contains(request.body, []byte(lineBreak)) {
			request.body = bytes.ReplaceAll(request.body, []byte(lineBreak), nil)
		}
	}
	return request, nil
}

// BatchLine is a line of a remote batch's results.
type BatchLine struct {
	ID string
	// Status and Body are those of the provider's reply. Status is zero for a line that the provider did not run.
	Status    int
	Body      []byte
	RequestID string
	// TooLarge is set in place of Body for an answer above jobs.max_body.
	TooLarge bool
}

// Billed reports whether the provider charges for the line.
func (l BatchLine) Billed() bool {
	return l.Status >= http.StatusOK && l.Status < http.StatusMultipleChoices
}

// readBatchLine reads a line in OpenAI's form or Anthropic's. Body is a part of text.
func readBatchLine(text []byte) BatchLine {
	field := func(path string) []byte {
		found := gjson.GetBytes(text, path)
		return text[found.Index : found.Index+len(found.Raw)]
	}
	line := BatchLine{ID: gjson.GetBytes(text, "custom_id").Str}
	switch gjson.GetBytes(text, "result.type").Str {
	case "succeeded":
		line.Status, line.Body = http.StatusOK, field("result.message")
	case "errored":
		line.Body, line.RequestID = field("result.error"), gjson.GetBytes(text, "result.error.request_id").Str
		line.Status = wire.ReadError(line.Body).Status()
	case "":
		line.Status, line.Body = int(gjson.GetBytes(text, "response.status_code").Int()), field("response.body")
		line.RequestID = gjson.GetBytes(text, "response.request_id").Str
		failure := gjson.GetBytes(text, "error")
		switch code := failure.Get("code").Str; {
		case code == "batch_expired" || code == "batch_cancelled" || code == "batch_canceled":
			line.Status = 0
		case failure.IsObject() && !line.Billed() && !bytes.HasPrefix(line.Body, []byte("{")):
			line.Body = []byte(`{"error":` + failure.Raw + `}`)
			if line.Status == 0 {
				line.Status = wire.ReadError(line.Body).Status()
			}
		}
	}
	return line
}

// Result is what a line amounts to for the call that it was written from. route is that of its batch.
func (b *Batches) Result(call Call, route wire.Endpoint, line BatchLine) Result {
	exchange, err := b.prepare(call, route)
	if err != nil {
		return refused(call.Endpoint, err)
	}
	reply := &http.Response{StatusCode: line.Status, Header: http.Header{}}
	if line.RequestID != "" {
		reply.Header.Set("X-Request-Id", line.RequestID)
	}
	a := attempt{Client: b.client, call: call, exchange: exchange, reply: reply, key: b.client.account.currentKey()}
	switch {
	case line.Status == 0:
		return b.Unfinished()
	case !line.Billed():
		return a.failure(line.Status, line.Body, exchange.Translated())
	}
	result := a.lineAnswer(line)
	if result.Usage.Input == 0 {
		result.Usage.Input = int64(max(1, call.InputEstimate))
	}
	return result
}

// Unfinished is the result of a line that the provider did not run, or whose result it has lost.
func (b *Batches) Unfinished() Result {
	return Result{Kind: Faulted, Code: CodeError, Message: b.client.message("ended the remote batch with no result for this job")}
}

func (a *attempt) lineAnswer(line BatchLine) Result {
	if line.TooLarge {
		return a.result(answerTooLarge, http.StatusBadGateway, "")
	}
	body, usage, err := a.exchange.Answer(line.Body)
	result := Result{Status: line.Status, Header: a.relayed(contentJSON), Body: body, ResponseChars: int64(utf8.RuneCount(body))}
	if err != nil {
		result = a.unusable(err)
	} else if a.reportStored() != nil {
		result = aborted()
	}
	result.Usage = usage
	return result
}
