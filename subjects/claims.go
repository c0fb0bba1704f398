package subjects

import (
	"context"

	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// Claim ties an Idempotency-Key to a job and to the request that made it.
type Claim struct {
	Job     string `json:"job"`
	Request string `json:"request"`
}

func claimKey(name string) string { return jobsPrefix + "claim." + name }

// IdempotencyClaim reads a claim.
func (b *Bus) IdempotencyClaim(ctx context.Context, name string) (Claim, error) {
	claim, _, err := store.Load[Claim](ctx, b.jobs, claimKey(name))
	return claim, err
}

// CreateClaim stores a claim unless one exists, and returns the claim that is stored.
func (b *Bus) CreateClaim(ctx context.Context, name string, claim Claim) (Claim, error) {
	winner, earlier, err := b.jobs.CreateKey(ctx, claimKey(name), format.Encode(&claim, nil))
	if err == nil && earlier {
		_, err = format.Decode(winner.Data, &claim)
	}
	return claim, err
}
