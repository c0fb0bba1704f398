package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
)

// exchange is a request on a connection of its own, whose reply is read when the scene chooses.
type exchange struct{ *net.TCPConn }

// begin returns once the request is written. The connection closes with the scene at the latest.
func (s *stage) begin(method, url string, body []byte) (exchange, error) {
	request, err := http.NewRequest(method, url, bytes.NewReader(body))
	if err != nil {
		return exchange{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	conn, err := net.Dial("tcp", request.Host)
	if err != nil {
		return exchange{}, err
	}
	context.AfterFunc(s.ctx, func() { conn.Close() })
	return exchange{conn.(*net.TCPConn)}, request.Write(conn)
}

// read hands over the body of a reply that must be a 200, and then closes the connection.
func (e exchange) read(use func(body io.Reader) error) error {
	reply, err := http.ReadResponse(bufio.NewReader(e), nil)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	defer e.Close()
	if reply.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(reply.Body)
		return fmt.Errorf("status %d: %.300s", reply.StatusCode, body)
	}
	return use(reply.Body)
}
