package jobs

import (
	"context"
	"errors"

	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/subjects"
)

// Requeue queues a job whose state has no queue message yet, and stores the message's sequence in the state. It is
// safe to repeat.
func (s *Service) Requeue(ctx context.Context, job subjects.Job, state subjects.State) error {
	job = state.Apply(job)
	if state.Seq != 0 {
		return nil
	}
	seq, err := s.bus.Enqueue(ctx, &job)
	if err == nil {
		err = s.TimeMaxWait(ctx, &job)
	}
	if err != nil {
		return err
	}
	state.Seq = seq
	// A conflict is fine: a worker that pulled this message, or another Requeue, has stored a sequence already.
	if err := s.bus.SwapState(ctx, job.ID, &state); !errors.Is(err, subjects.ErrConflict) {
		return err
	}
	return nil
}

// AsQueued returns a job with the body that its queue message had. All of its inputs must be stored.
func (s *Service) AsQueued(ctx context.Context, record *subjects.Record, state subjects.State) (subjects.Job, error) {
	job := record.Job
	if len(record.Inputs) == 0 {
		return job, nil
	}
	room := s.Memory.Claim(memory.Reading, record.Tenant)
	defer room.Release() // a large body is not returned, since it has a blob
	body, err := s.filledBody(ctx, record, room)
	if err == nil {
		err = s.setFilledBody(&job, body)
	}
	if state.Blob != "" {
		job.Payload = subjects.Payload{Blob: state.Blob, BlobBytes: int64(len(body))}
	}
	return job, err
}
