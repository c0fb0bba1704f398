package subjects

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/nats-io/nats.go"
)

func inputKey(id, name string) string { return jobsPrefix + "input." + id + "." + orAny(name) }

type input struct {
	SHA256 string `json:"sha256"`
	Payload
}

// StoreInput stores one input of a job. The same text again is harmless; another is ErrConflict.
func (b *Bus) StoreInput(ctx context.Context, id, name string, text []byte) error {
	sum := sha256.Sum256(text)
	mine := input{SHA256: hex.EncodeToString(sum[:]), Payload: Payload{Body: text}}
	if err := b.OffloadBody(ctx, Owner{ID: id}, &mine.Payload); err != nil {
		return err
	}
	holds, earlier, err := b.jobs.createKey(ctx, inputKey(id, name), encode(&mine, mine.Body))
	if err != nil || !earlier {
		return err
	}
	var first input
	if _, err := decode(holds.Data, &first); err != nil {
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
	return b.readPayload(ctx, b.jobs, inputKey(id, name))
}

// MissingInputs returns those of the names that have no input yet.
func (b *Bus) MissingInputs(ctx context.Context, id string, names []string) ([]string, error) {
	state, err := b.jobs.info(ctx, inputKey(id, ""))
	missing := []string{}
	for _, name := range names {
		if state.Subjects[inputKey(id, name)] == 0 {
			missing = append(missing, name)
		}
	}
	return missing, err
}

// AnnounceReady tells every edge that a job has reached CORE_READY, which its State already says.
func (b *Bus) AnnounceReady(id string) { _ = b.out.Publish(readyBell+id, nil) }

// OnReady calls fn for each announcement, until stop is called.
func (b *Bus) OnReady(fn func(id string)) (stop func(), err error) {
	return b.listen(readyBell+"*", "", func(msg *nats.Msg) { fn(strings.TrimPrefix(msg.Subject, readyBell)) })
}

// FollowInputs calls handle with the job of every input that is stored, until it succeeds once.
// All workers share the work. It returns when ctx ends.
func (b *Bus) FollowInputs(ctx context.Context, handle func(ctx context.Context, id string) error) {
	work := durable{store: b.jobs, name: "keeper-inputs", filter: inputKey("*", ""), headersOnly: true}
	work.followEach(ctx, func(ctx context.Context, msg stored) error {
		id, _, _ := strings.Cut(strings.TrimPrefix(msg.Subject, jobsPrefix+"input."), ".")
		return handle(ctx, id)
	})
}
