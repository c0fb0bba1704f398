package edge

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/edge/internal/hangup"
	"github.com/sluice-llm/sluice/internal/api"
)

const (
	// maxSmallBody bounds the bodies that hold no prompt.
	maxSmallBody = 64 << 10
	// envelopeRoom is what a job's submission may take beyond its body.
	envelopeRoom = 64 << 10
)

type bodyRead struct{}

// bodyStream is the request's body as it arrives.
func bodyStream(c *fiber.Ctx) io.Reader {
	stream := c.Request().BodyStream()
	if stream == nil {
		return bytes.NewReader(nil)
	}
	return &patientBody{stream: stream, c: c, conn: c.Context().Conn(), renewed: time.Now()}
}

// patientBody bounds each pause in a body, and not its whole length, and notes when it has been read.
type patientBody struct {
	stream  io.Reader
	c       *fiber.Ctx
	conn    net.Conn
	renewed time.Time
	ended   bool
}

func (b *patientBody) Read(p []byte) (int, error) {
	if b.ended {
		return 0, io.EOF
	}
	if time.Since(b.renewed) > time.Second {
		b.renewed = time.Now()
		_ = b.conn.SetReadDeadline(b.renewed.Add(readPatience))
	}
	n, err := b.stream.Read(p)
	if b.ended = errors.Is(err, io.EOF); b.ended {
		b.c.Locals(bodyRead{}, true)
	}
	return n, err
}

// readBody reads a body of at most limit bytes. One that announces more is refused unread.
func readBody(c *fiber.Ctx, limit int64, tooLarge func() *api.Refusal) ([]byte, error) {
	announced := int64(c.Request().Header.ContentLength())
	if announced > limit {
		return nil, tooLarge()
	}
	// Memory follows what has arrived, not what was announced.
	body := bytes.NewBuffer(make([]byte, 0, min(max(announced, 0), 1<<20)+bytes.MinRead))
	_, err := body.ReadFrom(io.LimitReader(bodyStream(c), limit+1))
	if int64(body.Len()) > limit {
		return nil, tooLarge()
	}
	if err != nil || int64(body.Len()) < announced {
		return nil, api.InvalidRequest.Refuse("the request's body was cut short")
	}
	return body.Bytes(), nil
}

// readPrompt reads a JSON body of up to max_body and some room. A file saved with a byte-order mark counts as one without.
func (e *Edge) readPrompt(c *fiber.Ctx, room int64) ([]byte, error) {
	body, err := readBody(c, int64(e.Settings.Current().Jobs.MaxBody)+room, e.Jobs.TooLarge)
	return withoutBOM(body), err
}

func withoutBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\uFEFF")) }

// readJSON reads a small body into value. An empty one leaves value as it is.
func readJSON(c *fiber.Ctx, value any) error {
	body, err := readBody(c, maxSmallBody, func() *api.Refusal { return api.TooLarge.Refuse("the body is larger than %d bytes", maxSmallBody) })
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return err
	}
	return decodeStrictly(withoutBOM(body), value)
}

// decodeStrictly refuses a field that it does not know, since a misspelt one would be ignored.
func decodeStrictly(body []byte, value any) error {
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
	if err != nil && strings.HasPrefix(err.Error(), "json: unknown field") {
		return api.InvalidRequest.Refuse("the body has an %.100s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if err != nil || len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0 {
		return api.InvalidJSON.Refuse("the body is not one complete JSON object")
	}
	return nil
}

// skipUnreadBody keeps what a handler left of a body from being read as the next request.
func skipUnreadBody(c *fiber.Ctx) {
	length := c.Request().Header.ContentLength()
	const chunked = -1
	if length <= 0 && length != chunked || c.Locals(bodyRead{}) != nil {
		return
	}
	if length != chunked && length <= maxSmallBody {
		if _, err := io.Copy(io.Discard, bodyStream(c)); err == nil {
			return
		}
	}
	c.Context().SetConnectionClose()
	connOf(c).Linger()
}

func connOf(c *fiber.Ctx) *hangup.Conn { return c.Context().Conn().(*hangup.Conn) }
