package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const (
	megabyte = 1_000_000
	// socketBuffer keeps the kernel from holding gigabytes for thousands of stalled connections.
	socketBuffer = 128 * kib
	// A slow reader takes sip bytes in every sipEvery.
	sip, sipEvery = 16 * kib, 100 * time.Millisecond
	bulkTenant    = "bulk"
)

// filler is the text of every large body, so that the benchmark holds one copy of it.
var filler = sync.OnceValue(func() []byte { return bytes.Repeat([]byte("more text "), 3*megabyte) })

// transfer is a request with a large body or a large reply, on a connection of its own.
type transfer struct {
	method, path, contentType, priority string
	// The body is the opening, size bytes of filler, and the closing.
	opening, closing string
	size             int
	// finish, if set, holds back the closing until it is closed.
	finish <-chan struct{}
	// sent, if set, is called when all before the closing is written, or cannot be.
	sent func()
	// The reply is read slowly for slowFor, and must have at least replySize bytes.
	slowFor   time.Duration
	replySize int64
}

func largeCall(label string, size int) transfer {
	return transfer{
		method: http.MethodPost, path: testbed.ChatPath, size: size,
		opening: `{"model":"bench","max_tokens":16,"messages":[{"role":"user","content":"` + label, closing: `"}]}`,
	}
}

func largeJob(label string, size int) transfer {
	t := largeCall(label, size)
	t.path, t.opening, t.closing = "/v1/jobs", fmt.Sprintf(`{"url":%q,"body":%s`, t.path, t.opening), t.closing+"}"
	return t
}

func largeFile(size int) transfer {
	const part = "--edge\r\nContent-Disposition: form-data; "
	return transfer{
		method: http.MethodPost, path: "/v1/files", contentType: "multipart/form-data; boundary=edge", size: size,
		opening: part + `name="purpose"` + "\r\n\r\nbatch\r\n" + part + `name="file"; filename="large.jsonl"` + "\r\n\r\n",
		closing: "\r\n--edge--\r\n",
	}
}

// refusal is a reply with an error status.
type refusal struct {
	status int
	code   string
}

func (r refusal) Error() string { return fmt.Sprintf("%d %s", r.status, r.code) }

// run returns the start of the reply. It reads while it writes, since a refusal can come before the body's end.
func (t transfer) run(ctx context.Context, url string) ([]byte, error) {
	var writing sync.WaitGroup
	defer writing.Wait()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	host := strings.TrimPrefix(url, "http://")
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", host)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	// Without these the transfer still works.
	_ = conn.(*net.TCPConn).SetWriteBuffer(socketBuffer)
	_ = conn.(*net.TCPConn).SetReadBuffer(socketBuffer)
	writing.Go(func() { t.write(ctx, conn, host) })
	return t.read(ctx, conn)
}

// write leaves it to the reader to notice a broken connection.
func (t transfer) write(ctx context.Context, conn net.Conn, host string) {
	head := fmt.Appendf(nil, "%s %s HTTP/1.1\r\nHost: %s\r\nContent-Type: %s\r\nContent-Length: %d\r\n%s: %s\r\n%s: %s\r\n\r\n%s",
		t.method, t.path, host, cmp.Or(t.contentType, "application/json"), len(t.opening)+t.size+len(t.closing),
		api.HeaderTenant, bulkTenant, api.HeaderPriority, cmp.Or(t.priority, "normal"), t.opening)
	_, _ = (&net.Buffers{head, filler()[:t.size]}).WriteTo(conn)
	if t.sent != nil {
		t.sent()
	}
	if t.finish != nil {
		select {
		case <-t.finish:
		case <-ctx.Done():
			return
		}
	}
	_, _ = io.WriteString(conn, t.closing)
}

func (t transfer) read(ctx context.Context, conn net.Conn) ([]byte, error) {
	slowUntil := time.Now().Add(t.slowFor)
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	start, err := io.ReadAll(io.LimitReader(reply.Body, 4*kib))
	if reply.StatusCode >= http.StatusMultipleChoices {
		return nil, refusal{reply.StatusCode, gjson.GetBytes(start, "error.code").Str}
	}
	size := int64(len(start))
	for err == nil {
		step := int64(mib)
		if time.Now().Before(slowUntil) && async.Sleep(ctx, sipEvery) {
			step = sip
		}
		var n int64
		n, err = io.CopyN(io.Discard, reply.Body, step)
		size += n
	}
	switch {
	case err != io.EOF: //nolint:errorlint // CopyN returns it bare.
		return nil, err
	case size < t.replySize:
		return nil, fmt.Errorf("a reply of %d bytes, not %d", size, t.replySize)
	}
	return start, nil
}
