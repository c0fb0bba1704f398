package embedded

import (
	"cmp"
	"net"
	"runtime"
	"sync"
	"time"
)

const (
	// maxGathered is as much as the server reads at once.
	maxGathered = 64 << 10
	// sendWait is how long the server may leave a write unread. closeWait is that for a closing client's last writes.
	sendWait  = time.Minute
	closeWait = time.Second
)

// gatheringPipe gives a client's end of a pipe the send buffer that a socket has. A bare pipe wakes the server for
// each write and blocks the client meanwhile. Here, the writes that are ready together reach the server as one.
type gatheringPipe struct {
	net.Conn
	sendWait time.Duration
	// writing lets one Write run at a time. It is locked before mu.
	writing sync.Mutex

	mu             sync.Mutex
	pending, spare []byte
	// sending is set while a goroutine sends what is pending. sent tells of its end.
	sending bool
	sent    sync.Cond
	// err fails every later write.
	err error
}

func newGatheringPipe(pipe net.Conn) *gatheringPipe {
	p := &gatheringPipe{Conn: pipe, sendWait: sendWait}
	p.sent.L = &p.mu
	return p
}

// Write blocks only while the buffer is full, or for data that is too large for it.
func (p *gatheringPipe) Write(data []byte) (int, error) {
	p.writing.Lock()
	defer p.writing.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.pending)+len(data) > maxGathered {
		p.awaitSent()
	}
	switch {
	case p.err != nil:
	case len(data) > maxGathered:
		p.send(data)
	default:
		if !p.sending {
			go p.sendPending()
		}
		p.sending, p.pending = true, append(p.pending, data...)
	}
	if p.err != nil {
		return 0, p.err
	}
	return len(data), nil
}

func (p *gatheringPipe) awaitSent() {
	for p.sending {
		p.sent.Wait()
	}
}

func (p *gatheringPipe) sendPending() {
	for more := true; more; {
		runtime.Gosched() // goroutines that are about to write can then share this send
		p.mu.Lock()
		p.pending, p.spare = p.spare[:0], p.pending
		p.send(p.spare)
		more = p.err == nil && len(p.pending) > 0
		p.sending = more
		p.mu.Unlock()
	}
	p.sent.Broadcast()
}

// send is called with mu held, and lets go of it meanwhile.
func (p *gatheringPipe) send(data []byte) {
	p.mu.Unlock()
	_ = p.Conn.SetWriteDeadline(time.Now().Add(p.sendWait)) // it fails only on a closed pipe, as the write then does
	_, err := p.Conn.Write(data)
	p.mu.Lock()
	p.err = cmp.Or(p.err, err)
}

// SetWriteDeadline does nothing, since sendWait bounds each write. The client would clear its own deadline before
// the write had reached the pipe.
func (*gatheringPipe) SetWriteDeadline(time.Time) error { return nil }

// Close first sends what is pending, as a socket would.
func (p *gatheringPipe) Close() error {
	giveUp := time.AfterFunc(closeWait, func() { _ = p.Conn.Close() })
	defer giveUp.Stop()
	p.mu.Lock()
	p.awaitSent()
	p.err = cmp.Or(p.err, net.ErrClosed)
	p.mu.Unlock()
	return p.Conn.Close()
}
