// Package relay sends a job's answer to its caller, whole or as a stream of events.
package relay

import (
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"
	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/edge/internal/hangup"
	"github.com/sluice-llm/sluice/edge/internal/held"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// headerWait is how long a stream's headers wait for its first event, so that they can name the
	// provider and an early error can have its own status.
	headerWait = 15 * time.Second
	// LastEventID is the id of the error event that ends a resumable stream.
	LastEventID = "end"
)

// Source is where a job's answer comes from: a held call, or a kept job in storage.
type Source interface {
	// Poll returns what has arrived since the last call, and Changed signals that there may be more. An update's
	// Data is valid until the next Poll.
	Poll() (held.Update, error)
	Changed() <-chan struct{}
	Close()
}

// Relay passes an answer from its source to the caller.
type Relay struct {
	job          *subjects.Label
	source       Source
	conn         *hangup.Conn
	gone         <-chan struct{}
	stopWatching func()
	endSpan      func(status int)
	writeTimeout time.Duration
	// Resumable is set if the reader can reconnect with Last-Event-ID. An error event then has an id, and
	// a failure of this edge alone closes the stream without an error event.
	Resumable bool

	// For a stream, out is ready to be written, and last says that nothing follows it.
	out      []byte
	midEvent bool
	last     bool
	// quiet rings once nothing has been written for a while. That sends to keepAliveDue.
	quiet        *async.Alarm
	keepAliveDue chan time.Time
	keepAlive    string
	// deadlineSetAt is when the connection's write deadline was last moved.
	deadlineSetAt time.Time
}

// New starts a relay, which closes the source and calls endSpan when the reply is over.
func New(c *web.Ctx, job *subjects.Label, from Source, endSpan func(int)) *Relay {
	r := &Relay{job: job, source: from, conn: c.Conn(), endSpan: endSpan, writeTimeout: c.Config.Timeouts.Silence}
	r.gone, r.stopWatching = r.conn.Watch()
	c.Set(api.HeaderJobID, job.ID)
	return r
}

// Reply waits for the whole answer, or for the start of a stream.
func (r *Relay) Reply(c *web.Ctx) error {
	var headersDue <-chan time.Time
	if r.job.Stream {
		headersDue = time.After(headerWait)
	}
	update, err := r.next(headersDue)
	if err == nil && (update.Opening != nil || update.Ending == nil) {
		r.Stream(c, update)
		return nil
	}
	if err == nil {
		c.HoldAnswer(update.Data)
		err = SendWhole(c, update.Ending, update.Data)
	}
	if err != nil {
		r.close(jobs.Explain(err).Code.Status)
	} else {
		r.close(c.Response().StatusCode())
	}
	return err
}

// next waits for data or the end, and returns an empty update if the deadline comes first.
func (r *Relay) next(deadline <-chan time.Time) (held.Update, error) {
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
			return held.Update{}, web.ErrHungUp
		}
	}
}

// SendWhole sends an answer that is not a stream, or returns the error of a job that has none.
func SendWhole(c *web.Ctx, ending *subjects.Ending, body []byte) error {
	setHeaders(c, ending)
	if isFinal(ending) {
		c.Set(web.HeaderShouldRetry, "false")
	}
	if ending.Response == nil {
		return Failure(ending)
	}
	// Whatever the provider called it, a browser must not take it for a page of this origin.
	c.Set(fiber.HeaderContentType, fiber.MIMEApplicationJSON)
	if ending.Error != nil && !gjson.ValidBytes(body) {
		c.Set(fiber.HeaderContentType, fiber.MIMETextPlainCharsetUTF8)
	}
	c.Status(ending.Response.StatusCode).Response().SetBodyRaw(body)
	return nil
}

// SendStored sends a stored answer of a job that succeeded, without loading it whole.
func SendStored(c *web.Ctx, ending *subjects.Ending, content subjects.Content) error {
	if err := c.SendContent(content); err != nil {
		return err
	}
	setHeaders(c, ending)
	c.Set(fiber.HeaderContentType, fiber.MIMEApplicationJSON)
	c.Status(ending.Response.StatusCode)
	return nil
}

func setHeaders(c *web.Ctx, ending *subjects.Ending) {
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

// Stream hands the rest to the server, which reads it from the relay as fast as the caller does.
func (r *Relay) Stream(c *web.Ctx, first held.Update) {
	if first.Opening != nil {
		setHeaders(c, first.Opening)
	}
	c.Set(fiber.HeaderContentType, "text/event-stream")
	c.Set(fiber.HeaderCacheControl, "no-cache")
	c.Set("X-Accel-Buffering", "no")
	r.keepAlive, r.keepAliveDue = keepAliveFor(c, wire.Endpoint(r.job.Endpoint)), make(chan time.Time, 1)
	r.quiet = async.NewAlarm(keepAliveEvery, func() { async.Notify(r.keepAliveDue) })
	r.encode(first, nil)
	c.Response().SetBodyStream(r, -1)
}

func (r *Relay) Read(p []byte) (int, error) {
	for len(r.out) == 0 {
		if r.last {
			return 0, io.EOF
		}
		r.quiet.Set(keepAliveEvery)
		r.encode(r.next(r.keepAliveDue))
	}
	// The deadline has some slack, so that it need not be moved for each event.
	if slack := r.writeTimeout / 16; time.Since(r.deadlineSetAt) >= slack {
		r.deadlineSetAt = time.Now()
		_ = r.conn.SetWriteDeadline(r.deadlineSetAt.Add(r.writeTimeout + slack))
	}
	n := copy(p, r.out)
	r.out = r.out[n:]
	return n, nil
}

// encode turns an update into bytes. A stream that does not succeed ends in an error event, since SDKs
// take one that merely closes for complete.
func (r *Relay) encode(update held.Update, err error) {
	if err == nil {
		r.midEvent = update.MidEvent
	}
	endpoint, ending := wire.Endpoint(r.job.Endpoint), update.Ending
	r.out, r.last = update.Data, err != nil || ending != nil
	var failure []byte
	switch {
	case err != nil && r.Resumable:
	case err != nil:
		failure = errorEvent(endpoint, jobs.Explain(err))
	case ending == nil:
		if len(r.out) == 0 && !r.midEvent {
			r.out = []byte(r.keepAlive)
		}
	case ending.Error != nil && ending.Response != nil && update.Opening == nil:
		r.out, failure = nil, wire.ProviderErrorEvent(endpoint, ending.Response.StatusCode, update.Data)
	case ending.Error != nil:
		failure = errorEvent(endpoint, Failure(ending))
	}
	if failure != nil && r.midEvent {
		r.out = append(r.out, "\n\n"...)
	}
	if failure != nil && r.Resumable {
		r.out = append(r.out, "id: "+LastEventID+"\n"...)
	}
	r.out = append(r.out, failure...)
}

func errorEvent(endpoint wire.Endpoint, why *api.Refusal) []byte {
	return wire.ErrorEvent(endpoint, why.Code.Status, why.Code.Name, why.Message)
}

// Close is called by the server when a stream is over, whichever side ended it.
func (r *Relay) Close() error {
	r.quiet.Stop()
	r.close(fiber.StatusOK)
	return nil
}

func (r *Relay) close(status int) {
	r.source.Close()
	r.stopWatching()
	r.endSpan(status)
}
