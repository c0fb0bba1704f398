package subjects

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

func inputKey(id, name string) string { return jobsPrefix + "input." + id + "." + orAny(name) }

type input struct {
	SHA256 string `json:"sha256"`
	Payload
}

// StoreInput stores one input of a job. Storing the same text again is harmless; a different text is
// ErrConflict.
func (b *Bus) StoreInput(ctx context.Context, id, name string, text []byte) error {
	sum := sha256.Sum256(text)
	mine := input{SHA256: hex.EncodeToString(sum[:]), Payload: Payload{Body: text}}
	if err := b.OffloadBody(ctx, Owner{ID: id}, &mine.Payload); err != nil {
		return err
	}
	winner, earlier, err := b.jobs.CreateKey(ctx, inputKey(id, name), format.Encode(&mine, mine.Body))
	if err != nil || !earlier {
		return err
	}
	var first input
	if _, err := format.Decode(winner.Data, &first); err != nil {
		return err
	}
	if first.Blob != mine.Blob {
		_ = b.DeleteBlob(ctx, mine.Blob) // if this fails, the keeper finds it
	}
	if first.SHA256 != mine.SHA256 {
		return ErrConflict
	}
	return nil
}

// Input reads one input of a job.
func (b *Bus) Input(ctx context.Context, id, name string) ([]byte, error) {
	return load(b.OpenInput(ctx, id, name))
}

// OpenInput is Input for a reader that streams the text, or that must know its size first.
func (b *Bus) OpenInput(ctx context.Context, id, name string) (Content, error) {
	return b.openPayload(ctx, b.jobs, inputKey(id, name))
}

// MissingInputs returns those of the names that have no input yet.
func (b *Bus) MissingInputs(ctx context.Context, id string, names []string) ([]string, error) {
	state, err := b.jobs.Info(ctx, inputKey(id, ""))
	missing := []string{}
	for _, name := range names {
		if state.Subjects[inputKey(id, name)] == 0 {
			missing = append(missing, name)
		}
	}
	return missing, err
}

// AnnounceReady tells every edge that a job has reached CORE_READY. Call it after the job's State says so.
func (b *Bus) AnnounceReady(id string) { _ = b.conn.Out.Publish(readyNotify+id, nil) }

// OnJobReady calls fn for each announcement of one job, until stop is called.
func (b *Bus) OnJobReady(id string, fn func()) (stop func(), err error) {
	return b.listen(readyNotify+id, "", func(*nats.Msg) { fn() })
}

// OnReady calls fn for each announcement, until stop is called.
//
// Deprecated: Use [Bus.OnJobReady]. While anything listens here, keepers assume that an edge of the first release
// is running, and compress no streams.
func (b *Bus) OnReady(fn func(id string)) (stop func(), err error) {
	return b.listen(readyNotify+"*", "", func(msg *nats.Msg) { fn(strings.TrimPrefix(msg.Subject, readyNotify)) })
}

// FollowInputs calls handle with the job's id for every input that is stored, and again if handle fails.
// All workers share the work. It returns when ctx ends.
func (b *Bus) FollowInputs(ctx context.Context, handle func(ctx context.Context, id string) error) {
	work := b.durable(b.jobs, "keeper-inputs", inputKey("*", ""))
	work.HeadersOnly = true
	work.FollowEach(ctx, func(ctx context.Context, msg store.Message) error {
		id, _, _ := strings.Cut(strings.TrimPrefix(msg.Subject, jobsPrefix+"input."), ".")
		return handle(ctx, id)
	})
}
