package socket

import (
	"errors"
	"net"
	"testing"

	"golang.org/x/net/nettest"
)

func TestAQuietConnectionBehavesLikeAnyOther(t *testing.T) {
	nettest.TestConn(t, func() (dialled, accepted net.Conn, stop func(), err error) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, nil, nil, err
		}
		defer listener.Close()
		dialled, err = net.Dial("tcp", listener.Addr().String())
		if err != nil {
			return nil, nil, nil, err
		}
		accepted, err = listener.Accept()
		if err != nil {
			return nil, nil, nil, errors.Join(err, dialled.Close())
		}
		return Quiet(dialled), Quiet(accepted), func() { dialled.Close(); accepted.Close() }, nil
	})
}
