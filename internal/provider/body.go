package provider

import (
	"errors"
	"io"
	"net/http/httptrace"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/provider/wire"
)

// resendTime is how long a request's body is kept once it is written. The transport sends it again if the
// connection turns out to have been closing, which shows within a round trip.
const resendTime = time.Second

var errBodyDropped = errors.New("the request's body is no longer in memory")

// sentBody holds the only references to a request's copies, so that a long call can let go of them.
type sentBody struct {
	mu sync.Mutex
	// original is the caller's body, and sent the provider's. Both are nil once they are dropped.
	original, sent []byte
	// flex is what is still needed of a body that was dropped.
	flex bool
	// pinned is set while the provider's reply may call for another try with the original. due is set once
	// resendTime has passed.
	pinned, due, replied, closed bool
	timer                        *time.Timer
	onDropped                    func()
}

// open returns a reader from the start, for each time that the transport sends the request.
func (b *sentBody) open() (io.ReadCloser, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sent == nil {
		return nil, errBodyDropped
	}
	b.stopTimer()
	return io.NopCloser(&sentReader{body: b}), nil
}

func (b *sentBody) stopTimer() {
	b.due = false
	if b.timer != nil {
		b.timer.Stop()
		b.timer = nil
	}
}

func (b *sentBody) wrote(info httptrace.WroteRequestInfo) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if info.Err != nil || b.closed {
		return
	}
	b.stopTimer()
	b.timer = time.AfterFunc(resendTime, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.due = true
		b.dropIfDue()
	})
}

// accepted notes that the provider has begun a good reply.
func (b *sentBody) accepted() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pinned, b.replied = false, true
	b.dropIfDue()
}

// streaming notes that the caller has begun to get the answer, after which nothing is sent again.
func (b *sentBody) streaming() {
	b.mu.Lock()
	defer b.mu.Unlock()
	written := b.timer != nil // a provider can answer before it has read all
	if written && !b.closed && b.sent != nil {
		b.drop()
	}
}

func (b *sentBody) dropIfDue() {
	// Reasoning is looked for only now, so that a short call does not pay for the search.
	if b.due && !b.pinned && !b.closed && b.sent != nil && (b.replied || !wire.MayBeRefusedForReasoning(b.sent)) {
		b.flex = wire.Tier(b.original) == wire.FlexTier
		b.drop()
	}
}

func (b *sentBody) drop() {
	b.original, b.sent = nil, nil
	b.onDropped()
}

func (b *sentBody) askedForFlex() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.flex || wire.Tier(b.original) == wire.FlexTier
}

// close returns the original, unless it was dropped.
func (b *sentBody) close() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.stopTimer()
	return b.original
}

type sentReader struct {
	body *sentBody
	at   int
	done bool
}

func (r *sentReader) Read(p []byte) (int, error) {
	r.body.mu.Lock()
	defer r.body.mu.Unlock()
	if r.done {
		return 0, io.EOF
	} else if r.body.sent == nil {
		return 0, errBodyDropped
	}
	n := copy(p, r.body.sent[r.at:])
	r.at += n
	r.done = r.at == len(r.body.sent)
	return n, nil
}

// body returns the caller's body, or nil once it has been dropped.
func (c *Call) body() []byte {
	if c.sent == nil {
		return c.Body
	}
	c.sent.mu.Lock()
	defer c.sent.mu.Unlock()
	return c.sent.original
}
