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
	// closeWait is how long a closing client waits for the server to take its last writes.
	closeWait = time.Second
)

// gatheringPipe gives a client's end of a pipe the send buffer that a socket has. A bare pipe wakes the server for
// each write and blocks the client meanwhile. Here, the writes that are ready together reach the server as one.
type gatheringPipe struct {
	net.Conn

	mu      sync.Mutex
	changed sync.Cond
	pending []byte
	// sending is set while a write to the pipe is under way.
	sending bool
	// err ends the sender, and fails every later write.
	err error
}

func newGatheringPipe(pipe net.Conn) *gatheringPipe {
	p := &gatheringPipe{Conn: pipe}
	p.changed.L = &p.mu
	go p.sendPending()
	return p
}

// Write blocks only while the buffer is full, or for data that is too large for it.
func (p *gatheringPipe) Write(data []byte) (int, error) {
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
		p.pending = append(p.pending, data...)
		p.changed.Broadcast()
	}
	if p.err != nil {
		return 0, p.err
	}
	return len(data), nil
}

func (p *gatheringPipe) awaitSent() {
	for p.err == nil && (p.sending || len(p.pending) > 0) {
		p.changed.Wait()
	}
}

func (p *gatheringPipe) sendPending() {
	var data []byte
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.err == nil {
		if p.sending || len(p.pending) == 0 {
			p.changed.Wait()
			continue
		}
		p.mu.Unlock()
		runtime.Gosched() // goroutines that are about to write can then share this one
		p.mu.Lock()
		data, p.pending = p.pending, data[:0]
		p.send(data)
	}
}

// send is called with the lock held, and lets go of it meanwhile.
func (p *gatheringPipe) send(data []byte) {
	p.sending = true
	p.mu.Unlock()
	_, err := p.Conn.Write(data)
	p.mu.Lock()
	p.sending, p.err = false, cmp.Or(p.err, err)
	p.changed.Broadcast()
}

// SetWriteDeadline does nothing. The client sets one around each write, which is over before the pipe's begins.
func (*gatheringPipe) SetWriteDeadline(time.Time) error { return nil }

// Close first sends what is pending, as a socket would.
func (p *gatheringPipe) Close() error {
	_ = p.Conn.SetWriteDeadline(time.Now().Add(closeWait))
	p.mu.Lock()
	p.awaitSent()
	p.err = cmp.Or(p.err, net.ErrClosed)
	p.changed.Broadcast()
	p.mu.Unlock()
	return p.Conn.Close()
}
