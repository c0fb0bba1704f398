//go:build !linux

package hangup

// LimitUnsent does nothing on this system, which sizes its sockets' buffers itself.
func (c *Conn) LimitUnsent() {}
