package subjects

import (
	"context"
)

// Claim ties an Idempotency-Key to a job and to the request that made it.
type Claim struct {
	Job     string `json:"job"`
	Request string `json:"request"`
}

func claimKey(name string) string { return jobsPrefix + "claim." + name }

// IdempotencyClaim reads a claim.
func (b *Bus) IdempotencyClaim(ctx context.Context, name string) (Claim, error) {
	claim, _, err := load[Claim](ctx, b.jobs, claimKey(name))
	return claim, err
}

// CreateClaim stores a claim unless one exists, and returns the one that holds.
func (b *Bus) CreateClaim(ctx context.Context, name string, claim Claim) (Claim, error) {
	holds, earlier, err := b.jobs.createKey(ctx, claimKey(name), encode(&claim, nil))
	if err == nil && earlier {
		_, err = decode(holds.Data, &claim)
	}
	return claim, err
}
