package jobs

import (
	"context"
	"errors"
	"strings"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

const maxIdempotencyKey = 255

// Admit stores a kept job and returns its record. If the request's ID or idempotency key was admitted before, it
// returns that job, even if the queue is full or the budget is spent.
func (s *Service) Admit(ctx context.Context, request *Request) (*subjects.Record, error) {
	record, err := s.Prepare(request)
	if err != nil {
		return nil, err
	}
	if request.IdempotencyKey != "" {
		err = s.useKey(ctx, request, record)
	}
	if err != nil {
		return nil, err
	}
	repeatable := request.ID != "" || request.IdempotencyKey != ""
	if repeatable {
		if before, err := s.bus.Record(ctx, record.ID, record.Tenant); !errors.Is(err, subjects.ErrNotFound) {
			return before, err
		}
	}
	if err := s.AllowJob(record); err != nil {
		return nil, err
	}
	reserved := s.Storage.Reserve(record.Tenant)
	defer reserved.Done()
	if request.Line != nil {
		err = s.Storage.checkBatchLine()
	} else {
		err = reserved.Add(record.Footprint())
	}
	if err != nil {
		return nil, err
	}
	err = s.store(ctx, record)
	// Storage filled up after the job was queued, so remove the message. If the request is repeatable, keep it for
	// the repeat to use.
	if errors.Is(err, subjects.ErrFull) && record.Seq != 0 && !repeatable {
		_ = s.bus.DequeueJob(ctx, record.ID, record.Seq)
	}
	return record, err
}

// Allow refuses new work of a tenant that is over its budget, and all new work on a full disk.
func (s *Service) Allow(tenant string) error {
	if s.bus.StorageLow() {
		return subjects.ErrFull
	}
	return s.Plans.CheckBudget(tenant)
}

// AllowUpload refuses a file before it is read. A negative length is unknown.
func (s *Service) AllowUpload(tenant string, length int) error {
	if err := s.Allow(tenant); err != nil {
		return err
	}
	return s.Storage.Check(tenant, int64(max(length, 0)))
}

// useKey sets the record's id to that of the job which its idempotency key names. If the first request died before
// it stored the job, this one stores it under the same id.
func (s *Service) useKey(ctx context.Context, request *Request, record *subjects.Record) error {
	if len(request.IdempotencyKey) > maxIdempotencyKey {
		return api.InvalidRequest.Refuse("%s must be at most %d bytes", api.HeaderIdempotencyKey, maxIdempotencyKey)
	}
	record.Idempotency = subjects.DerivedID("key", request.Tenant, request.IdempotencyKey)
	mine := subjects.Claim{Job: record.ID, Request: subjects.DerivedID("request",
		request.Endpoint, request.Query, string(request.Body), string(request.Metadata), strings.Join(request.Inputs, " "))}
	claim, err := s.bus.IdempotencyClaim(ctx, record.Idempotency)
	if errors.Is(err, subjects.ErrNotFound) {
		// A request that is refused should not use up its key.
		err = errors.Join(s.AllowJob(record), s.Storage.Check(record.Tenant, record.Footprint()), s.checkRoom(ctx, record.Tenant, 0))
		if err == nil {
			claim, err = s.bus.CreateClaim(ctx, record.Idempotency, mine)
		}
	}
	if err != nil {
		return err
	}
	if claim.Request != mine.Request {
		return api.KeyReused.Refuse("this %s was used for another request", api.HeaderIdempotencyKey)
	}
	record.ID = claim.Job
	return nil
}

// store queues the job first and writes its record last. So one write gives the record its queue sequence, and
// every job that has a record is complete. If the process dies in between, the job runs although its caller got no
// answer, just as when a reply is lost.
func (s *Service) store(ctx context.Context, record *subjects.Record) error {
	err := s.bus.OffloadBody(ctx, subjects.Owner{ID: record.ID}, &record.Payload)
	if err == nil && len(record.Inputs) > 0 {
		record.Seq, err = s.ifRoom(ctx, &record.Job, s.bus.HoldPlace)
	} else if err == nil {
		record.Seq, err = s.Enqueue(ctx, &record.Job)
	}
	if _, refused := errors.AsType[*api.Refusal](err); refused {
		_ = s.bus.DeleteBlob(ctx, record.Blob) // if this fails, the keeper finds it
	}
	if err != nil {
		return err
	}
	if record.Timed {
		err = s.bus.SetTimer(ctx, subjects.Timer{Job: record.ID, Tenant: record.Tenant, Kind: subjects.ExpiryTimer, At: record.ExpiresAt})
	}
	if err == nil && len(record.Inputs) == 0 {
		err = s.TimeMaxWait(ctx, &record.Job)
	}
	if err == nil {
		err = s.bus.CreateRecord(ctx, record)
	}
	return err
}

// TimeMaxWait sets the timer for the job's maximum wait on its current target, if it has one.
func (s *Service) TimeMaxWait(ctx context.Context, job *subjects.Job) error {
	if !job.NeedsMaxWaitTimer() {
		return nil
	}
	return s.bus.SetTimer(ctx, subjects.Timer{Job: job.ID, Tenant: job.Tenant, Kind: subjects.MaxWaitTimer, At: job.MaxWaitEnds()})
}
