package web

import (
	"errors"
	"io"
	"time"

	"github.com/sluice-llm/sluice/edge/internal/hangup"
	"github.com/sluice-llm/sluice/internal/memory"
)

func (c *Ctx) startDownload(content io.Reader, size int64) {
	d := &download{content: content, room: c.answering, conn: c.Conn()}
	c.answering = nil
	d.conn.LimitUnsent()
	d.room.Transfer(d.cutOff)
	c.Response().SetBodyStream(d, int(size))
}

// download is a reply's body that holds room until the server closes it.
type download struct {
	content io.Reader
	room    *memory.Claim
	conn    *hangup.Conn
}

func (d *download) cutOff() { _ = d.conn.SetWriteDeadline(time.Unix(1, 0)) }

func (d *download) Read(p []byte) (int, error) {
	if d.room.Evicted() { // the server sets a deadline of its own before it writes
		return 0, memory.ErrFull
	}
	d.room.Moved()
	return d.content.Read(p)
}

// WriteTo writes larger pieces than the server would.
func (d *download) WriteTo(to io.Writer) (written int64, err error) {
	buffer := make([]byte, writeBytes)
	for {
		n, readErr := d.Read(buffer)
		n, err = to.Write(buffer[:n])
		written += int64(n)
		if err != nil || errors.Is(readErr, io.EOF) {
			return written, err
		} else if readErr != nil {
			return written, readErr
		}
	}
}

func (d *download) Close() error {
	d.room.Release()
	return nil
}
