package cluster

import (
	"context"
	"fmt"
	"time"
)

// lostOwnersNotes says for which ids, and until when, Sluice refuses those that it does not know.
func (v *View) lostOwnersNotes(ctx context.Context) (notes []string, err error) {
	if !v.Bus.KeepsOwners() {
		return nil, nil
	}
	for _, kind := range []struct {
		name          string
		conversations bool
	}{{"responses and items", false}, {"conversations", true}} {
		until, err := v.Bus.OwnersLostUntil(ctx, kind.conversations)
		if err != nil {
			return nil, err
		}
		if !until.IsZero() {
			notes = append(notes, fmt.Sprintf("Tenants together had more stored %s than Sluice can remember, so it refuses unknown ids of them until %s. "+
				"Raise jobs.max_response_ids, or give NATS more room.", kind.name, until.UTC().Format(time.DateOnly)))
		}
	}
	return notes, nil
}
