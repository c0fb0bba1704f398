package subjects

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// TakeLead takes or renews the lease that elects one keeper to run the sweeps, and reports whether this
// worker holds it. A length of zero gives it up.
func (b *Bus) TakeLead(ctx context.Context, worker string, now time.Time, length time.Duration) (bool, error) {
	type lease struct {
		Worker string    `json:"worker"`
		Until  time.Time `json:"until"`
	}
	held, err := store.Update(ctx, b.quotas, quotasPrefix+"keeper", func(l *lease) bool {
		if l.Worker != worker && l.Until.After(now) {
			return false
		}
		*l = lease{worker, now.Add(length)}
		return true
	})
	return err == nil && held.Worker == worker, err
}
