package provider

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/protocol/eventstream"

	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
	"github.com/sluice-llm/sluice/internal/provider/wire/sse"
)

// framing cuts a stream's bytes into events. An event's data is valid only while emit runs.
type framing interface {
	Feed(piece []byte, emit func(sse.Event) error) error
	Close(emit func(sse.Event) error) error
}

func (a *attempt) newFraming() framing {
	limit := int(min(a.maxBody, math.MaxInt))
	if a.address.invokes() && !strings.HasPrefix(a.reply.Header.Get("Content-Type"), contentEvents) {
		return &awsFrames{limit: limit}
	}
	return &sse.Parser{Limit: limit}
}

// preludeSize covers a frame's length, its headers' length, and the checksum of those two.
const preludeSize = 12

var errBadFrame = errors.New("a frame of its event stream is broken")

// awsFrames reads AWS's event stream, in which each frame holds one of Anthropic's events.
type awsFrames struct {
	limit   int
	decoder eventstream.Decoder
	// partial is the start of a frame whose end is still to come. payload and data are used again for each frame.
	partial, payload, data []byte
}

func (f *awsFrames) Feed(piece []byte, emit func(sse.Event) error) error {
	f.partial = append(f.partial, piece...)
	rest := f.partial
	for len(rest) >= preludeSize {
		size := int64(binary.BigEndian.Uint32(rest))
		// The length is checked before it is waited for.
		if size < preludeSize || crc32.ChecksumIEEE(rest[:8]) != binary.BigEndian.Uint32(rest[8:]) {
			return errBadFrame
		} else if size > int64(f.limit) {
			return sse.ErrTooLarge
		} else if size > int64(len(rest)) {
			break
		}
		if err := f.take(rest[:size], emit); err != nil {
			return err
		}
		rest = rest[size:]
	}
	if len(rest) < len(f.partial) {
		f.partial = append(f.partial[:0], rest...)
	}
	return nil
}

func (f *awsFrames) Close(func(sse.Event) error) error {
	if len(f.partial) > 0 {
		return errBadFrame
	}
	return nil
}

func (f *awsFrames) take(frame []byte, emit func(sse.Event) error) error {
	message, err := f.decoder.Decode(bytes.NewReader(frame), f.payload)
	if err != nil {
		return errBadFrame
	}
	f.payload = message.Payload
	header := func(name string) string {
		text, _ := message.Headers.Get(name).(eventstream.StringValue)
		return string(text)
	}
	switch kind := header(":message-type"); {
	case kind == "error":
		return emit(exceptionEvent(header(":error-code"), header(":error-message")))
	case kind == "event" && header(":event-type") != "chunk":
		return nil
	case !rawjson.Valid(f.payload):
		return errBadFrame
	case kind == "exception":
		return emit(exceptionEvent(header(":exception-type"), awsMessage(rawjson.View(f.payload))))
	}
	f.data, err = base64.StdEncoding.AppendDecode(f.data[:0], []byte(rawjson.Of(f.payload).Get("bytes").Str()))
	if err != nil || !rawjson.IsObject(f.data) {
		return errBadFrame
	}
	name := strings.Clone(rawjson.Of(f.data).Get("type").Str())
	if hasControl(name) {
		return errBadFrame
	}
	return emit(sse.Event{Name: name, Data: bytes.TrimSpace(f.data)})
}

// exceptionStatus has the status that each exception would have outside a stream. The rest are the service's faults.
var exceptionStatus = map[string]int{
	"ValidationException":           http.StatusBadRequest,
	"AccessDeniedException":         http.StatusForbidden,
	"ThrottlingException":           http.StatusTooManyRequests,
	"ServiceQuotaExceededException": http.StatusTooManyRequests,
	"ServiceUnavailableException":   http.StatusServiceUnavailable,
	"ModelTimeoutException":         http.StatusGatewayTimeout,
}

func exceptionEvent(name, message string) sse.Event {
	name = awsErrorName(name)
	status := cmp.Or(exceptionStatus[name], http.StatusInternalServerError)
	return sse.Event{Name: "error", Data: wire.ErrorBody(wire.Messages, status, name, cmp.Or(message, name), "")}
}
