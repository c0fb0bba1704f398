package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	json "github.com/goccy/go-json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects/internal/conn"
)

const (
	snapshotChunk = 128 << 10
	// snapshotTimeout is how long a server may be silent while it sends or receives a snapshot.
	snapshotTimeout = 2 * time.Minute
)

// snapshotInfo is the server's description of a snapshot, which a restore must send back.
type snapshotInfo struct {
	Config jetstream.StreamConfig `json:"config"`
	State  json.RawMessage        `json:"state"`
}

// snapshot writes a stream's messages, without its consumers. After a restore they handle every message
// again. That is safe, and also needed: the effect of handling one may have missed the backup.
func snapshot(ctx context.Context, c *conn.Conn, stream string, file io.Writer) (snapshotInfo, error) {
	var reply struct {
		conn.APIError
		snapshotInfo
	}
	chunks, err := c.Out.SubscribeSync(c.Out.NewInbox())
	if err != nil {
		return reply.snapshotInfo, err
	}
	defer chunks.Unsubscribe() //nolint:errcheck // nothing more is read
	request := fmt.Appendf(nil, `{"deliver_subject":%q,"no_consumers":true,"chunk_size":%d}`, chunks.Subject, snapshotChunk)
	err = askOnce(ctx, c, jetstream.DefaultAPIPrefix+"STREAM.SNAPSHOT."+stream, request, &reply)
	for more := true; more && err == nil; {
		more, err = copyChunk(ctx, chunks, file)
	}
	return reply.snapshotInfo, err
}

func copyChunk(ctx context.Context, chunks *nats.Subscription, file io.Writer) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, snapshotTimeout)
	defer cancel()
	chunk, err := chunks.NextMsgWithContext(ctx)
	if err != nil {
		return false, err
	}
	if status := chunk.Header.Get("Status"); status != "" && status != "204" {
		return false, fmt.Errorf("NATS gave up the snapshot: %s %s", status, chunk.Header.Get("Description"))
	}
	_, err = file.Write(chunk.Data)
	if err == nil && chunk.Reply != "" {
		err = chunk.Respond(nil)
	}
	return len(chunk.Data) > 0, err
}

// restoreSnapshot makes a stream from a snapshot, with the given replicas in place of the saved ones.
func restoreSnapshot(ctx context.Context, c *conn.Conn, info snapshotInfo, replicas int, file io.Reader) error {
	info.Config.Replicas, info.Config.Placement = replicas, nil
	request, err := json.Marshal(info)
	if err != nil {
		return err
	}
	var opened struct {
		conn.APIError
		Subject string `json:"deliver_subject"`
	}
	err = conn.AwaitPeers(ctx, func() error {
		return askOnce(ctx, c, jetstream.DefaultAPIPrefix+"STREAM.RESTORE."+info.Config.Name, request, &opened)
	})
	if err != nil {
		return err
	}
	for chunk := make([]byte, snapshotChunk); ; {
		n, err := io.ReadFull(file, chunk)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		// An empty chunk ends the snapshot.
		if err := askOnce(ctx, c, opened.Subject, chunk[:n], &conn.APIError{}); err != nil || n == 0 {
			return err
		}
	}
}

// askOnce sends a request that is not safe to repeat. An empty reply means success.
func askOnce(ctx context.Context, c *conn.Conn, subject string, data []byte, reply conn.APIReply) error {
	ctx, cancel := context.WithTimeout(ctx, snapshotTimeout)
	defer cancel()
	msg, err := c.Out.RequestWithContext(ctx, subject, data)
	// "No responders" means that nobody got the request, so it can be resent. A restore's new subject
	// takes a moment to reach every server.
	for start := time.Now(); errors.Is(err, nats.ErrNoResponders) && time.Since(start) < conn.ElectionTimeout; {
		async.Sleep(ctx, 20*time.Millisecond)
		msg, err = c.Out.RequestWithContext(ctx, subject, data)
	}
	if err != nil || len(msg.Data) == 0 {
		return err
	}
	return conn.ReplyInto(reply)(msg)
}
