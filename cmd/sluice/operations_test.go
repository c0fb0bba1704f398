package main

import (
	"bufio"
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"
)

func TestNoConnectionIsDroppedWhenTheEdgeTakesOverTheListener(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	stop := newOperations(slog.New(slog.DiscardHandler)).serveEarly(listener)

	// Connections are accepted in order, so an answer on the second shows that the first was taken.
	silent := dial(t, listener)
	wantHealthy(t, dial(t, listener))
	stop()
	wantHealthy(t, silent)

	later := dial(t, listener)
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatalf("the next server cannot accept: %v", err)
	}
	defer accepted.Close()
	if got, want := accepted.RemoteAddr().String(), later.LocalAddr().String(); got != want {
		t.Errorf("the next server accepted %s, want %s", got, want)
	}
}

func dial(t *testing.T, listener net.Listener) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func wantHealthy(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: sluice\r\n\r\n"); err != nil {
		t.Fatal(err)
	}
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatalf("GET /healthz: %v", err)
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		t.Errorf("GET /healthz answers %d", answer.StatusCode)
	}
}
