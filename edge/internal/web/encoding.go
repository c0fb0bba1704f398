package web

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"

	"github.com/gofiber/fiber/v2"
	"github.com/klauspost/compress/zstd"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/memory"
)

// maxWindow is the most history that a zstd body may ask its reader to keep (RFC 9659).
const maxWindow = 8 << 20

var decoders = map[string]func(io.Reader) (io.ReadCloser, error){
	"gzip": func(from io.Reader) (io.ReadCloser, error) { return gzip.NewReader(from) },
	"zstd": func(from io.Reader) (io.ReadCloser, error) {
		decoder, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	},
}

// Encoding is the body's Content-Encoding, or "" for a plain body.
func (c *Ctx) Encoding() string {
	encoding := strings.ToLower(strings.TrimSpace(c.Get(fiber.HeaderContentEncoding)))
	if encoding == "identity" {
		return ""
	}
	return encoding
}

func (c *Ctx) checkEncoding() error {
	if encoding := c.Encoding(); encoding != "" && decoders[encoding] == nil {
		c.Set(fiber.HeaderAcceptEncoding, "gzip, zstd")
		return api.BadEncoding.Refuse("the Content-Encoding %.40q is neither gzip nor zstd", encoding)
	}
	return nil
}

// decode expands a body that has been read whole, so that a slow client never holds a decoder's memory.
func (c *Ctx) decode(encoded []byte, limit int64) ([]byte, error) {
	reserve := func(size int64) error { return c.await(c.reading, int64(len(encoded))+maxWindow+bodyCopies*size) }
	if err := reserve(0); err != nil {
		return nil, err
	}
	var body []byte
	decoder, err := decoders[c.Encoding()](bytes.NewReader(encoded))
	if err == nil {
		defer decoder.Close()
		body, err = memory.ReadAll(decoder, chunked, limit, reserve)
	}
	if err == nil || errors.Is(err, memory.ErrTooLarge) || errors.Is(err, memory.ErrFull) || errors.Is(err, ErrShuttingDown) {
		return body, err
	}
	return nil, api.InvalidRequest.Refuse("the body is not valid %s: %v", c.Encoding(), err)
}
