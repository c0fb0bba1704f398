// Package hangup tells a handler that its client has left, which fasthttp does not.
// It reads from the connection while the handler waits, so it works on every system. Once a
// client has sent a byte of its next request, its leaving is no longer seen.
package hangup

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-llm/sluice/internal/socket"
)

const (
	// watchAfter spares a quick request the cost of being watched.
	watchAfter = 20 * time.Millisecond
	lingerFor  = 2 * time.Second
)

// Listener returns a listener whose connections are each a *Conn.
func Listener(inner net.Listener) net.Listener { return listener{inner} }

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &Conn{Conn: socket.Quiet(conn), accepted: conn}, nil
}

// Conn is a connection that can be watched.
type Conn struct {
	net.Conn
	// accepted is the connection under the wrapper.
	accepted net.Conn
	// early is the start of the client's next request, if a watch has read it.
	early   [1]byte
	isEarly bool
	linger  atomic.Bool
}

func (c *Conn) Read(p []byte) (int, error) {
	if c.isEarly && len(p) > 0 {
		c.isEarly = false
		return copy(p, c.early[:]), nil
	}
	return c.Conn.Read(p)
}

// Watch closes gone if the client leaves. stop must return before the connection is read again.
func (c *Conn) Watch() (gone <-chan struct{}, stop func()) {
	w := &watch{conn: c, left: make(chan struct{})}
	w.reading.Add(1)
	w.timer = time.AfterFunc(watchAfter, w.read)
	return w.left, func() { w.stopOnce.Do(w.stop) }
}

type watch struct {
	conn     *Conn
	left     chan struct{}
	timer    *time.Timer
	reading  sync.WaitGroup
	stopOnce sync.Once

	mu      sync.Mutex
	stopped bool
}

func (w *watch) read() {
	defer w.reading.Done()
	w.mu.Lock()
	if w.stopped || w.conn.isEarly {
		w.mu.Unlock()
		return
	}
	_ = w.conn.SetReadDeadline(time.Time{})
	w.mu.Unlock()
	left := w.conn.awaitClient()
	if left {
		close(w.left)
	}
}

func (w *watch) stop() {
	neverBegan := w.timer.Stop()
	if neverBegan {
		return
	}
	w.mu.Lock()
	w.stopped = true
	w.conn.Interrupt()
	w.mu.Unlock()
	w.reading.Wait()
	_ = w.conn.SetReadDeadline(time.Time{})
}

// Park waits for a signal or the deadline, and reports whether the client left first. Unlike Watch it
// takes no second goroutine, so whoever sends the signal must call Interrupt after it.
func (c *Conn) Park(signal <-chan struct{}, deadline time.Time) (left bool) {
	for !c.isEarly && time.Now().Before(deadline) {
		_ = c.SetReadDeadline(deadline)
		select {
		case <-signal:
			return false
		default:
		}
		if c.awaitClient() {
			return true
		}
	}
	select {
	case <-signal:
	case <-time.After(time.Until(deadline)):
	}
	return false
}

// Interrupt ends a read that is under way.
func (c *Conn) Interrupt() { _ = c.SetReadDeadline(time.Unix(1, 0)) }

// awaitClient returns when the client leaves or sends more, or at the read deadline.
func (c *Conn) awaitClient() (left bool) {
	n, err := c.Conn.Read(c.early[:])
	c.isEarly = n > 0
	return err != nil && !errors.Is(err, os.ErrDeadlineExceeded)
}

// Linger makes Close read on for a moment. Closing while a refused body is still arriving would reset
// the connection, and the client would never see why it was refused.
func (c *Conn) Linger() { c.linger.Store(true) }

// Close closes the connection.
func (c *Conn) Close() error {
	tcp, ok := c.accepted.(*net.TCPConn)
	if !ok || !c.linger.Load() {
		return c.Conn.Close()
	}
	go func() {
		defer tcp.Close()
		_ = tcp.CloseWrite()
		_ = tcp.SetReadDeadline(time.Now().Add(lingerFor))
		_, _ = io.Copy(io.Discard, tcp)
	}()
	return nil
}
