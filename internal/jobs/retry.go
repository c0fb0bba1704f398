package jobs

import (
	"context"
	"errors"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/subjects"
)

// Retry admits a job that ended without success as a new one, with the same prompt and inputs.
// The record must not be erased. An id makes it safe to repeat.
func (s *Service) Retry(ctx context.Context, record *subjects.Record, id string) (*subjects.Record, error) {
	return s.RetryWithin(ctx, record, id, nil)
}

// RetryWithin is Retry for a key that may use only those models.
func (s *Service) RetryWithin(ctx context.Context, record *subjects.Record, id string, models *config.Scope) (*subjects.Record, error) {
	room := s.Memory.Claim(memory.Reading, record.Tenant)
	defer room.Release()
	body, err := s.filledBody(ctx, record, room)
	if errors.Is(err, subjects.ErrNotFound) {
		return nil, api.WrongState.Refuse("the job never had all its inputs, so it cannot run again")
	} else if err != nil {
		return nil, err
	}
	return s.Admit(ctx, &Request{
		ID: id, Tenant: record.Tenant, Feature: record.Feature, Priority: s.settings.Current().RunsAt(record.Priority).Name,
		Endpoint: record.Endpoint, Body: body, Query: record.Query, Header: record.Header, Models: models,
		NoFallback: record.NoFallback, Metadata: record.Metadata, RetryOf: record.ID, conversation: record.Conversation,
	})
}
