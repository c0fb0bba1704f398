package edge

import (
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"
	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/edge/internal/hangup"
	"github.com/sluice-llm/sluice/edge/internal/held"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// headerPatience is how long a stream's headers wait for its first event, so that they can name the
	// provider and an early error can have its own status.
	headerPatience = 15 * time.Second
	keepAliveEvery = 10 * time.Second
	keepAlive      = ": keep-alive\n\n"
)

// source is where a job's answer comes from: a held call, or a kept job in storage.
type source interface {
	// Poll takes what has come, and Changed signals that there may be more.
	Poll() (held.Update, error)
	Changed() <-chan struct{}
	Close()
}

// relay passes an answer from its source to the caller.
type relay struct {
	job          *subjects.Label
	source       source
	conn         *hangup.Conn
	gone         <-chan struct{}
	stopWatching func()
	endSpan      func(status int)
	writeTimeout time.Duration
	// resumable is set where the reader can come back: its last event has an id, and trouble that is
	// only this edge's closes the stream without one.
	resumable bool

	// These are the stream's: what is ready to be written, and whether that is the last of it.
	out      []byte
	midEvent bool
	last     bool
	quiet    *time.Timer
}

func (e *Edge) newRelay(c *fiber.Ctx, job *subjects.Label, from source, endSpan func(int)) *relay {
	r := &relay{job: job, source: from, conn: connOf(c), endSpan: endSpan, writeTimeout: e.Settings.Current().Timeouts.Silence}
	r.gone, r.stopWatching = r.conn.Watch()
	c.Set(api.HeaderJobID, job.ID)
	return r
}

// reply waits for the whole answer, or for the start of a stream.
func (r *relay) reply(c *fiber.Ctx) error {
	var impatient <-chan time.Time
	if r.job.Stream {
		impatient = time.After(headerPatience)
	}
	update, err := r.next(impatient)
	if err == nil && (update.Opening != nil || update.Ending == nil) {
		r.stream(c, update)
		return nil
	}
	if err == nil {
		err = sendWhole(c, update.Ending, update.Data)
	}
	if err != nil {
		r.close(jobs.Explain(err).Code.Status)
	} else {
		r.close(c.Response().StatusCode())
	}
	return err
}

// next waits for news, and returns an empty update if the deadline comes first.
func (r *relay) next(deadline <-chan time.Time) (held.Update, error) {
	for {
		update, err := r.source.Poll()
		if err != nil || len(update.Data) > 0 || update.Ending != nil {
			return update, err
		}
		select {
		case <-r.source.Changed():
		case <-deadline:
			return held.Update{MidEvent: r.midEvent}, nil
		case <-r.gone:
			return held.Update{}, errHungUp
		}
	}
}

func sendWhole(c *fiber.Ctx, ending *subjects.Ending, body []byte) error {
	setHeaders(c, ending)
	if isFinal(ending) {
		c.Set(headerShouldRetry, "false")
	}
	if ending.Response == nil {
		return failureOf(ending)
	}
	// Whatever the provider called it, a browser must not take it for a page of this origin.
	if c.Set(fiber.HeaderContentType, fiber.MIMEApplicationJSON); ending.Error != nil && !gjson.ValidBytes(body) {
		c.Set(fiber.HeaderContentType, fiber.MIMETextPlainCharsetUTF8)
	}
	c.Status(ending.Response.StatusCode).Response().SetBodyRaw(body)
	return nil
}

func setHeaders(c *fiber.Ctx, ending *subjects.Ending) {
	if ending.Response != nil {
		for name, value := range ending.Response.Header {
			c.Set(name, value)
		}
	}
	c.Set(api.HeaderProvider, ending.Provider)
	c.Set(api.HeaderModel, strings.Map(printable, ending.Model))
	c.Set(api.HeaderAttempts, strconv.Itoa(ending.Attempts))
	c.Set(api.HeaderQueueMS, strconv.FormatInt(ending.QueueMS, 10))
}

// printable keeps a name that the caller chose from breaking a header.
func printable(r rune) rune {
	if r < ' ' || r == 0x7f {
		return '?'
	}
	return r
}

// stream hands the rest to the server, which reads it from the relay as fast as the caller does.
func (r *relay) stream(c *fiber.Ctx, first held.Update) {
	if first.Opening != nil {
		setHeaders(c, first.Opening)
	}
	c.Set(fiber.HeaderContentType, "text/event-stream")
	c.Set(fiber.HeaderCacheControl, "no-cache")
	c.Set("X-Accel-Buffering", "no")
	r.quiet = time.NewTimer(keepAliveEvery)
	r.take(first, nil)
	c.Response().SetBodyStream(r, -1)
}

func (r *relay) Read(p []byte) (int, error) {
	for len(r.out) == 0 {
		if r.last {
			return 0, io.EOF
		}
		r.quiet.Reset(keepAliveEvery)
		r.take(r.next(r.quiet.C))
	}
	_ = r.conn.SetWriteDeadline(time.Now().Add(r.writeTimeout))
	n := copy(p, r.out)
	r.out = r.out[n:]
	return n, nil
}

// take turns an update into bytes. A stream that does not succeed ends in an error event, since SDKs
// take one that merely closes for complete.
func (r *relay) take(update held.Update, err error) {
	if err == nil {
		r.midEvent = update.MidEvent
	}
	endpoint, ending := wire.Endpoint(r.job.Endpoint), update.Ending
	r.out, r.last = update.Data, err != nil || ending != nil
	var failure []byte
	switch {
	case err != nil && r.resumable:
	case err != nil:
		failure = errorEvent(endpoint, jobs.Explain(err))
	case ending == nil:
		if len(r.out) == 0 && !r.midEvent {
			r.out = []byte(keepAlive)
		}
	case ending.Error != nil && ending.Response != nil && update.Opening == nil:
		r.out, failure = nil, wire.ProviderErrorEvent(endpoint, ending.Response.StatusCode, update.Data)
	case ending.Error != nil:
		failure = errorEvent(endpoint, failureOf(ending))
	}
	if failure != nil && r.midEvent {
		r.out = append(r.out, "\n\n"...)
	}
	if failure != nil && r.resumable {
		r.out = append(r.out, "id: "+lastEventID+"\n"...)
	}
	r.out = append(r.out, failure...)
}

func errorEvent(endpoint wire.Endpoint, why *api.Refusal) []byte {
	return wire.ErrorEvent(endpoint, why.Code.Status, why.Code.Name, why.Message)
}

// Close is called by the server when a stream is over, whichever side ended it.
func (r *relay) Close() error {
	r.close(fiber.StatusOK)
	return nil
}

func (r *relay) close(status int) {
	r.source.Close()
	r.stopWatching()
	r.endSpan(status)
}
