//go:build !race

package socket

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// maxSmall is the most that is copied unannounced, which takes a few microseconds.
const maxSmall = 16 << 10

// Quiet returns a connection whose small reads and writes are not announced to the scheduler.
func Quiet(conn net.Conn) net.Conn {
	tcp, isTCP := conn.(*net.TCPConn)
	if !isTCP {
		return conn
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return conn
	}
	q := &quiet{Conn: conn, raw: raw}
	q.read.prepare(syscall.SYS_READ)
	q.write.prepare(syscall.SYS_WRITE)
	return q
}

type quiet struct {
	net.Conn
	raw         syscall.RawConn
	read, write transfer
}

// transfer holds the arguments and the results of one direction's system call, so that making it allocates nothing.
type transfer struct {
	// try returns false if the socket is not ready.
	try func(fd uintptr) bool

	mu    sync.Mutex
	bytes []byte
	n     int
	errno syscall.Errno
}

func (t *transfer) prepare(call uintptr) {
	t.try = func(fd uintptr) bool {
		for {
			n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(&t.bytes[0])), uintptr(len(t.bytes)))
			if errno != syscall.EINTR {
				t.n, t.errno = max(int(n), 0), errno
				return errno != syscall.EAGAIN
			}
		}
	}
}

func (q *quiet) Read(p []byte) (int, error) {
	if len(p) == 0 || len(p) > maxSmall {
		return q.Conn.Read(p)
	}
	t := &q.read
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bytes = p
	err := q.raw.Read(t.try)
	t.bytes = nil
	switch {
	case err != nil:
		return 0, err
	case t.errno != 0:
		return 0, q.failure("read", t.errno)
	case t.n == 0:
		return 0, io.EOF
	}
	return t.n, nil
}

func (q *quiet) Write(p []byte) (int, error) {
	t := &q.write
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(p) == 0 || len(p) > maxSmall {
		return q.Conn.Write(p)
	}
	t.bytes = p
	err := q.raw.Write(t.try)
	t.bytes = nil
	switch {
	case err != nil:
		return 0, err
	case t.errno != 0:
		return 0, q.failure("write", t.errno)
	case t.n == len(p):
		return t.n, nil
	}
	rest, err := q.Conn.Write(p[t.n:])
	return t.n + rest, err
}

// failure is the error that package net would give.
func (q *quiet) failure(op string, errno syscall.Errno) error {
	return &net.OpError{Op: op, Net: "tcp", Source: q.LocalAddr(), Addr: q.RemoteAddr(), Err: os.NewSyscallError(op, errno)}
}
