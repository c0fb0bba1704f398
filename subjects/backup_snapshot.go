package subjects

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
)

const (
	snapshotChunk = 128 << 10
	// snapshotPatience is the longest silence of a server that sends or takes a snapshot.
	snapshotPatience = 2 * time.Minute
)

// snapshotInfo is what the server says of a snapshot, and wants to hear again with it.
type snapshotInfo struct {
	Config jetstream.StreamConfig `json:"config"`
	State  json.RawMessage        `json:"state"`
}

// snapshot writes a stream's messages. Its consumers are left out: every step that follows a stream
// is safe to repeat, and must be, since a step's effect may have come too late for the backup.
func (b *Bus) snapshot(ctx context.Context, stream string, file io.Writer) (snapshotInfo, error) {
	var reply struct {
		apiError
		snapshotInfo
	}
	chunks, err := b.out.SubscribeSync(b.out.NewInbox())
	if err != nil {
		return reply.snapshotInfo, err
	}
	defer chunks.Unsubscribe() //nolint:errcheck // nothing more is read
	request := fmt.Appendf(nil, `{"deliver_subject":%q,"no_consumers":true,"chunk_size":%d}`, chunks.Subject, snapshotChunk)
	err = b.askOnce(ctx, jetstream.DefaultAPIPrefix+"STREAM.SNAPSHOT."+stream, request, &reply)
	for more := true; more && err == nil; {
		more, err = copyChunk(ctx, chunks, file)
	}
	return reply.snapshotInfo, err
}

func copyChunk(ctx context.Context, chunks *nats.Subscription, file io.Writer) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, snapshotPatience)
	defer cancel()
	chunk, err := chunks.NextMsgWithContext(ctx)
	if err != nil {
		return false, err
	}
	if status := chunk.Header.Get("Status"); status != "" && status != "204" {
		return false, fmt.Errorf("NATS gave up the snapshot: %s %s", status, chunk.Header.Get("Description"))
	}
	if _, err = file.Write(chunk.Data); err == nil && chunk.Reply != "" {
		err = chunk.Respond(nil)
	}
	return len(chunk.Data) > 0, err
}

// restoreSnapshot makes a stream from a snapshot, with the replicas that are configured now.
func (b *Bus) restoreSnapshot(ctx context.Context, info snapshotInfo, file io.Reader) error {
	info.Config.Replicas, info.Config.Placement = b.cfg.NATS.Replicas, nil
	request, err := json.Marshal(info)
	if err != nil {
		return err
	}
	var opened struct {
		apiError
		Subject string `json:"deliver_subject"`
	}
	if err := b.askOnce(ctx, jetstream.DefaultAPIPrefix+"STREAM.RESTORE."+info.Config.Name, request, &opened); err != nil {
		return err
	}
	for chunk := make([]byte, snapshotChunk); ; {
		n, err := io.ReadFull(file, chunk)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		// An empty chunk ends the snapshot.
		if err := b.askOnce(ctx, opened.Subject, chunk[:n], &apiError{}); err != nil || n == 0 {
			return err
		}
	}
}

// askOnce is for a request that is not safe to repeat. An empty reply means success.
func (b *Bus) askOnce(ctx context.Context, subject string, data []byte, reply apiReply) error {
	ctx, cancel := context.WithTimeout(ctx, snapshotPatience)
	defer cancel()
	msg, err := b.out.RequestWithContext(ctx, subject, data)
	// No one got such a request. A restore's new subject takes a moment to be known on every server.
	for start := time.Now(); errors.Is(err, nats.ErrNoResponders) && time.Since(start) < electionPatience; {
		async.Sleep(ctx, 20*time.Millisecond)
		msg, err = b.out.RequestWithContext(ctx, subject, data)
	}
	if err != nil || len(msg.Data) == 0 {
		return err
	}
	return replyInto(reply)(msg)
}
