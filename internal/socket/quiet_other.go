//go:build !linux || race

package socket

import "net"

// Quiet returns the connection as it is. The race detector, for one, must see each read and write.
func Quiet(conn net.Conn) net.Conn { return conn }
