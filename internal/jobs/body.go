package jobs

import (
	"context"

	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/subjects"
)

// fillCopies is how many times the size of a template and its inputs is in memory while they are put together.
const fillCopies = 5

// filledBody loads a job's template and inputs, once room has grown to hold them, and puts them together.
func (s *Service) filledBody(ctx context.Context, record *subjects.Record, room *memory.Claim) ([]byte, error) {
	limit := int64(s.settings.Current().Jobs.MaxBody)
	if len(record.Inputs) == 0 {
		return s.loadBody(ctx, record, room)
	}
	content, err := s.bus.OpenBody(ctx, record.Payload)
	if err != nil {
		return nil, err
	}
	// The sizes are read first, so that the room is claimed in one step and nothing is held during the wait.
	var inputBytes int64
	for _, name := range record.Inputs {
		input, err := s.bus.OpenInput(ctx, record.ID, name)
		if err != nil {
			return nil, err
		}
		inputBytes += input.Size
	}
	if inputBytes > limit {
		return nil, TooLarge(s.settings.Current())
	}
	if err := room.WaitBriefly(ctx, fillCopies*(content.Size+inputBytes)); err != nil {
		return nil, err
	}
	template, err := content.Bytes()
	if err != nil {
		return nil, err
	}
	texts := map[string]string{}
	for _, name := range record.Inputs {
		text, err := s.bus.Input(ctx, record.ID, name)
		if err != nil {
			return nil, err
		}
		texts[name] = string(text)
	}
	body, fits := fill(template, texts, int(limit))
	if !fits {
		return nil, TooLarge(s.settings.Current())
	}
	return body, nil
}

// loadBody loads a job's body once room has grown to hold it and a copy.
func (s *Service) loadBody(ctx context.Context, record *subjects.Record, room *memory.Claim) ([]byte, error) {
	content, err := s.bus.OpenBody(ctx, record.Payload)
	if err == nil {
		err = room.WaitBriefly(ctx, 2*content.Size)
	}
	if err != nil {
		return nil, err
	}
	return content.Bytes()
}
