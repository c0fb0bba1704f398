package testbed

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// These ports lie below the range from which systems pick their own, so that no outgoing
// connection takes one while its process is down.
const firstPort, ports = 20000, 12000

// forking keeps a child from inheriting, for an instant, a socket that FreeAddress only tries out.
var forking sync.Mutex

// FreeAddress returns a loopback address that stays reserved until the test ends. The reservation is
// a UDP socket with the same port: a lock that holds between processes and dies with its owner.
func FreeAddress(t TB) string {
	t.Helper()
	forking.Lock()
	defer forking.Unlock()
	for range 100 {
		address := "127.0.0.1:" + strconv.Itoa(firstPort+rand.IntN(ports))
		reservation, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		trial, err := net.Listen("tcp", address)
		if err != nil {
			reservation.Close()
			continue
		}
		trial.Close()
		t.Cleanup(func() { reservation.Close() })
		return address
	}
	t.Fatalf("found no free port from %d to %d", firstPort, firstPort+ports-1)
	return ""
}
