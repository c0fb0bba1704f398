package keeper

import (
	"context"
	"errors"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

// expirySweep is how far expireOld has come. Jobs expire in the order of their records, unless they asked for
// less time or jobs.expires_in has changed. The first kind has a timer, and the sweep gives one to the second.
type expirySweep struct {
	after uint64 // the Order of the last record that was dealt with
	// shortest is the lowest jobs.expires_in that later records may have, and inForceAt when it last applied.
	shortest  time.Duration
	inForceAt time.Time
}

// ageUnder notes the configuration, and returns the age at which a record must no longer hold up those behind it.
func (s *expirySweep) ageUnder(cfg *config.Config) time.Duration {
	if s.shortest == 0 || cfg.Jobs.ExpiresIn <= s.shortest {
		s.shortest, s.inForceAt = cfg.Jobs.ExpiresIn, time.Now()
	}
	return s.shortest
}

// expireOld ends the jobs whose expires_at has passed. It reads on from where it stopped.
func (k *Keeper) expireOld(ctx context.Context, sweep *expirySweep) error {
	const reloadSpread = time.Minute // edges can reload this much later than the keeper
	age := sweep.ageUnder(k.node.Config())
	for record, err := range k.node.Bus.OldestRecords(ctx, sweep.after) {
		if err != nil {
			return err
		}
		if record.CreatedAt.Sub(sweep.inForceAt) > reloadSpread {
			sweep.shortest = 0 // the jobs that had the shorter time are all dealt with
		}
		// CreatedAt is rounded down, so a job's age reaches jobs.expires_in a moment before it expires.
		due := !time.Now().Before(record.ExpiresAt)
		outlivesOthers := record.ExpiresAt.Sub(record.CreatedAt) > age+time.Millisecond
		if !due && (!outlivesOthers || time.Since(record.CreatedAt) < age) {
			return nil
		}
		_, err = k.node.Bus.Outcome(ctx, record.ID, record.Tenant)
		if unfinished := errors.Is(err, subjects.ErrNotFound); unfinished && due {
			err = k.expireIfStored(ctx, record)
		} else if unfinished {
			err = k.node.Bus.SetTimer(ctx, subjects.Timer{Job: record.ID, Tenant: record.Tenant, Kind: subjects.ExpiryTimer, At: record.ExpiresAt})
		}
		if err != nil {
			return err
		}
		sweep.after = record.Order
	}
	return nil
}

// expireIfStored makes sure that the outcome is missing because the job has not ended, and not because
// all of the job was removed after its record was read.
func (k *Keeper) expireIfStored(ctx context.Context, record *subjects.Record) error {
	_, err := k.node.Bus.Record(ctx, record.ID, record.Tenant)
	if errors.Is(err, subjects.ErrNotFound) {
		return nil
	} else if err == nil {
		err = k.expire(ctx, record.Job)
	}
	return err
}
