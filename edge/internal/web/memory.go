package web

import (
	"bytes"

	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// writeBytes is how much of a reply is written between notes of its progress.
	writeBytes = 32 << 10
	// smallReply is the size up to which a socket's buffer takes a reply at once, however slow its reader.
	smallReply = 64 << 10
)

// ReserveUpload waits for room for what is about to be read from the client. If the client is slow while others
// need that room, the read fails with memory.ErrFull.
func (c *Ctx) ReserveUpload(bytes int64) error {
	if c.reading == nil {
		c.reading = c.Memory.Claim(memory.Reading, c.Tenant)
	}
	c.reading.Transfer(c.Conn().Interrupt)
	return c.await(c.reading, bytes)
}

// ReserveWork waits for room for what the handler loads from storage in order to make jobs.
func (c *Ctx) ReserveWork(bytes int64) error {
	c.ReleaseBody()
	c.reading = c.Memory.Claim(memory.Reading, c.Tenant)
	return c.await(c.reading, bytes)
}

// ReleaseBody gives back the room for the request's body, which the handler must no longer refer to.
func (c *Ctx) ReleaseBody() { c.reading.Release() }

func (c *Ctx) await(room *memory.Claim, bytes int64) error {
	err := room.WaitBriefly(c.Accepting, bytes)
	if err != nil && c.Accepting.Err() != nil {
		return ErrShuttingDown
	}
	return err
}

func (c *Ctx) answerRoom() *memory.Claim {
	if c.answering == nil {
		c.answering = c.Memory.Claim(memory.Answering, c.Tenant)
	}
	return c.answering
}

// ReserveAnswer adds room for a part of the reply that is about to be loaded. It waits only while the reply is
// still small, since replies that each held room and waited for more could block one another.
func (c *Ctx) ReserveAnswer(bytes int64) error {
	waits := c.answerBytes <= smallReply
	c.answerBytes += bytes
	if waits {
		return c.await(c.answerRoom(), c.answerBytes)
	}
	grown := c.answerRoom().Grow(c.answerBytes)
	if !grown {
		return memory.ErrFull
	}
	return nil
}

// HoldAnswer counts a reply that is in memory already.
func (c *Ctx) HoldAnswer(body []byte) {
	if len(body) > smallReply {
		c.answerRoom().Set(int64(len(body)))
	}
}

// SendContent answers with a stored body. A large one is read from storage as fast as the client takes it.
func (c *Ctx) SendContent(content subjects.Content) error {
	if content.Size <= smallReply {
		body, err := content.Bytes()
		c.Response().SetBodyRaw(body)
		return err
	}
	if err := c.ReserveAnswer(content.Resident()); err != nil {
		return err
	}
	c.startDownload(content.Reader, content.Size)
	return nil
}

// Finish follows every handler. It gives back the request's room, except what a large reply needs until it is sent.
func (c *Ctx) Finish() {
	c.ReleaseBody()
	if c.Response().IsBodyStream() || c.answering == nil || len(c.Response().Body()) <= smallReply {
		c.answering.Release()
		return
	}
	body := c.Response().Body()
	c.HoldAnswer(body)
	c.startDownload(bytes.NewReader(body), int64(len(body)))
}
