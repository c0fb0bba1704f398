package hangup

import (
	"net"

	"golang.org/x/sys/unix"
)

// LimitUnsent keeps the kernel from taking megabytes that it cannot send yet. They would count against the
// container's memory, and hide a slow reader's progress from the writer.
func (c *Conn) LimitUnsent() {
	const unsentBytes = 128 << 10
	tcp, ok := c.accepted.(*net.TCPConn)
	if !ok {
		return
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return
	}
	// If this fails, the reply is sent all the same.
	_ = raw.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, unsentBytes)
	})
}
