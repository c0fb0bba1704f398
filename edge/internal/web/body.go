package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/memory"
)

const (
	// ReadTimeout is how long a client may take to send a request's head, or pause within its body.
	ReadTimeout = time.Minute
	// MaxHead bounds a request's line and headers.
	MaxHead = 8 << 10
	// EnvelopeRoom is how much the JSON or form around a prompt or file may add to its size.
	EnvelopeRoom = 64 << 10
	// maxSmallBody bounds the bodies that hold no prompt.
	maxSmallBody = 64 << 10
	// chunked is the length of a body that announces none.
	chunked = -1
)

// BodyStream is the request's body as it arrives. Every body is read through it.
func (c *Ctx) BodyStream() io.Reader {
	stream := c.Request().BodyStream()
	if stream == nil {
		return bytes.NewReader(nil)
	}
	return &bodyReader{stream: stream, c: c, renewed: time.Now()}
}

// bodyReader renews the read deadline as bytes arrive, so a slow upload can finish and a stalled one cannot.
type bodyReader struct {
	stream  io.Reader
	c       *Ctx
	renewed time.Time
}

func (b *bodyReader) Read(p []byte) (int, error) {
	if b.c.bodyRead {
		return 0, io.EOF
	}
	if time.Since(b.renewed) > time.Second {
		b.renewed = time.Now()
		_ = b.c.Conn().SetReadDeadline(b.renewed.Add(ReadTimeout))
	}
	if b.c.reading.Evicted() { // renewing the deadline may have undone the interruption
		return 0, memory.ErrFull
	}
	n, err := b.stream.Read(p)
	b.c.reading.Moved()
	if b.c.reading.Evicted() {
		return 0, memory.ErrFull
	}
	b.c.bodyRead = errors.Is(err, io.EOF)
	return n, err
}

// bodyCopies allows for one copy of a body while it is checked.
const bodyCopies = 2

// readBody reads a body of at most limit bytes into memory, once there is room for it. One that announces more is
// refused unread.
func (c *Ctx) readBody(limit int64, tooLarge func() error) ([]byte, error) {
	if err := c.checkEncoding(); err != nil {
		return nil, err
	}
	length := int64(c.Request().Header.ContentLength())
	if length < 0 && length != chunked {
		length = 0
	}
	body, err := memory.ReadAll(c.BodyStream(), length, limit, func(bytes int64) error { return c.ReserveUpload(bodyCopies * bytes) })
	c.reading.Transfer(nil)
	c.bodyRead = c.bodyRead || err == nil
	if err == nil && len(body) > 0 && c.Encoding() != "" {
		body, err = c.decode(body, limit)
	}
	_, refused := errors.AsType[*api.Refusal](err)
	switch {
	case errors.Is(err, memory.ErrTooLarge):
		return nil, tooLarge()
	case errors.Is(err, memory.ErrFull) || refused:
		return nil, err
	case err != nil:
		return nil, api.InvalidRequest.Refuse("the request's body was cut short")
	}
	c.reading.Set(bodyCopies * int64(len(body)))
	return body, nil
}

// ReadText reads a body of up to jobs.max_body plus extra bytes, exactly as it was sent.
func (c *Ctx) ReadText(extra int64) ([]byte, error) {
	limit := int64(c.Config.Jobs.MaxBody)
	return c.readBody(limit+extra, func() error {
		return api.TooLarge.Refuse("the body is larger than jobs.max_body, %d bytes", limit)
	})
}

// ReadPrompt is ReadText for JSON.
func (c *Ctx) ReadPrompt(extra int64) ([]byte, error) {
	body, err := c.ReadText(extra)
	return trimBOM(body), err
}

// ReadJSON reads a small body into value. An empty one leaves value as it is.
func (c *Ctx) ReadJSON(value any) error {
	body, err := c.readBody(maxSmallBody, func() error { return api.TooLarge.Refuse("the body is larger than %d bytes", maxSmallBody) })
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return err
	}
	return DecodeStrictly(trimBOM(body), value)
}

// trimBOM drops the byte-order mark that some editors put at the start of a JSON file.
func trimBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\uFEFF")) }

// DecodeStrictly refuses a field that it does not know, since a misspelt one would be ignored.
func DecodeStrictly(body []byte, value any) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(value)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		field := mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:]
		return api.InvalidRequest.Refuse("%s has the wrong type", field).About(field)
	} else if ok {
		return api.InvalidJSON.Refuse("the body must be a JSON object")
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return api.InvalidJSON.Refuse("the body is not valid JSON at byte %d", syntax.Offset)
	}
	if _, ok := errors.AsType[*time.ParseError](err); ok || err != nil && strings.HasPrefix(err.Error(), "Time.UnmarshalJSON") {
		return api.InvalidRequest.Refuse("a time must be in RFC 3339, like 2027-01-31T00:00:00Z")
	}
	if err != nil && strings.HasPrefix(err.Error(), "json: unknown field") {
		return api.InvalidRequest.Refuse("the body has an %.100s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if err != nil || len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0 {
		return api.InvalidJSON.Refuse("the body is not one complete JSON object")
	}
	return nil
}

// SkipUnreadBody discards what a handler left of the body, or closes the connection if that is much.
// Otherwise the server would read it as the next request.
func (c *Ctx) SkipUnreadBody() {
	length := c.Request().Header.ContentLength()
	if length <= 0 && length != chunked || c.bodyRead {
		return
	}
	if length != chunked && length <= maxSmallBody && !c.reading.Evicted() {
		if _, err := io.Copy(io.Discard, c.BodyStream()); err == nil {
			return
		}
	}
	c.Context().SetConnectionClose()
	c.Conn().Linger()
}
