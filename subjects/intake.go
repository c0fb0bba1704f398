package subjects

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// IntakeMessage is a job as a service published it to the intake.
type IntakeMessage struct {
	// JobID is the same on every delivery.
	JobID string
	// Tenant comes from the subject, which NATS permissions guard.
	Tenant string
	Data   []byte
	At     time.Time
}

// FollowIntake passes every message to admit, one at a time and in order, and again if admit fails. All
// edges share the work. It returns when ctx ends.
func (b *Bus) FollowIntake(ctx context.Context, admit func(context.Context, IntakeMessage) error) {
	work := b.durable(b.intake, "edges", "")
	work.InOrder = true
	work.FollowEach(ctx, func(ctx context.Context, msg store.Message) error {
		return admit(ctx, IntakeMessage{
			JobID:  DerivedID("job", intakeStream, strconv.FormatUint(msg.Seq, 10), strconv.FormatInt(msg.Time.UnixNano(), 10)),
			Tenant: unescape(strings.TrimPrefix(msg.Subject, intakePrefix)),
			Data:   msg.Data, At: msg.Time,
		})
	})
}
