package subjects

import (
	"context"
	"time"
)

// TakeLead takes or renews the lease that lets one keeper do the work that needs no second,
// and reports whether this worker has it. A length of zero gives it up.
func (b *Bus) TakeLead(ctx context.Context, worker string, now time.Time, length time.Duration) (bool, error) {
	type lease struct {
		Worker string    `json:"worker"`
		Until  time.Time `json:"until"`
	}
	held, err := update(ctx, b.quotas, quotasPrefix+"keeper", func(l *lease) bool {
		if l.Worker != worker && l.Until.After(now) {
			return false
		}
		*l = lease{worker, now.Add(length)}
		return true
	})
	return err == nil && held.Worker == worker, err
}
