package edge

import (
	"cmp"
	"errors"
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/edge/internal/batchfile"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// A part is what the keeper reads, and makes jobs of, in one step.
	partLines = 1000
	partBytes = 4 << 20

	maxBatchMetadata = 16
)

// createBatch checks the whole file before it answers, so a batch is never left half begun by a mistake.
func (e *Edge) createBatch(c *fiber.Ctx, who caller) error {
	batch, err := e.readBatch(c, who)
	if err != nil {
		return err
	}
	stored, err := e.Bus.Batch(e.living, batch.ID, batch.Tenant)
	if errors.Is(err, subjects.ErrNotFound) {
		stored, err = e.storeBatch(batch, who)
	}
	if err != nil {
		return err
	}
	if stored.InputFileID != batch.InputFileID || stored.Endpoint != batch.Endpoint {
		return api.KeyReused.Refuse("this %s was used for another batch", api.HeaderIdempotencyKey)
	}
	return e.replyWithBatch(c, stored)
}

func (e *Edge) readBatch(c *fiber.Ctx, who caller) (*subjects.Batch, error) {
	request, err := e.newRequest(c, who)
	if err != nil {
		return nil, err
	}
	now := time.Now().UTC()
	batch := &subjects.Batch{
		ID: subjects.NewID("batch"), Tenant: request.Tenant, Feature: request.Feature, Priority: request.Priority,
		Header: request.Header, NoFallback: request.NoFallback, CreatedAt: now,
		ExpiresAt: now.Add(min(cmp.Or(request.ExpiresIn, e.Settings.Current().Jobs.ExpiresIn), e.Settings.Current().Jobs.ExpiresIn)),
	}
	if c.Get(api.HeaderPriority) == "" {
		batch.Priority = e.Settings.Current().Priorities[len(e.Settings.Current().Priorities)-1].Name
	}
	if request.IdempotencyKey != "" {
		batch.ID = subjects.DerivedID("batch", request.Tenant, request.IdempotencyKey)
	}
	if err := readJSON(c, &batch.BatchRequest); err != nil {
		return nil, err
	}
	batch.CompletionWindow = cmp.Or(batch.CompletionWindow, "24h")
	switch _, known := wire.ParseEndpoint(batch.Endpoint); {
	case !known:
		return nil, jobs.UnknownEndpoint("endpoint")
	case len(batch.Metadata) > maxBatchMetadata:
		return nil, api.InvalidRequest.Refuse("metadata can have at most %d pairs", maxBatchMetadata).About("metadata")
	case batch.OutputExpiresAfter != nil && batch.OutputExpiresAfter.Seconds < 1:
		return nil, api.InvalidRequest.Refuse("output_expires_after needs seconds above zero").About("output_expires_after")
	}
	return batch, jobs.CheckName("feature", batch.Feature)
}

func (e *Edge) storeBatch(batch *subjects.Batch, who caller) (*subjects.Batch, error) {
	file, err := e.findFile(batch.InputFileID, who)
	if err == nil {
		err = e.Jobs.Allow(batch.Tenant)
	}
	if err != nil {
		return nil, err
	}
	if err = e.split(file, batch, who); err != nil || len(batch.Mistakes) > 0 {
		_ = e.Bus.DeleteParts(e.living, batch.Parts) // if this fails, the keeper finds them
		batch.Parts = nil
	}
	if errors.Is(err, subjects.ErrNotFound) {
		return nil, errUnknownFile
	} else if err != nil {
		return nil, err
	}
	return e.Bus.CreateBatch(e.living, batch)
}

// split gives the batch the file's lines as parts, or its mistakes.
func (e *Edge) split(file *subjects.File, batch *subjects.Batch, who caller) error {
	content, _, err := e.Bus.OpenBlob(e.holding, file.Blob)
	if err != nil {
		return err
	}
	rules := batchfile.Rules{
		Endpoint: batch.Endpoint, MaxLines: e.Settings.Current().Batches.MaxLines, MaxLineBytes: int(e.Settings.Current().Jobs.MaxBody) + envelopeRoom,
		Label: func(line *subjects.BatchLine) error {
			named, err := who.narrow(line.Tenant)
			line.Tenant, line.Feature = named.tenant(), cmp.Or(line.Feature, batch.Feature)
			return cmp.Or(err, jobs.CheckName("feature", line.Feature))
		},
	}
	var lines []subjects.BatchLine
	size := 0
	storePart := func() error {
		part, err := e.Bus.StorePart(e.holding, batch.ID, lines)
		batch.Parts, lines, size = append(batch.Parts, part), nil, 0
		return err
	}
	batch.Mistakes, err = batchfile.Read(content, rules, func(line subjects.BatchLine) error {
		if lines, size = append(lines, line), size+len(line.Body); len(lines) < partLines && size < partBytes {
			return nil
		}
		return storePart()
	})
	if err != nil || len(batch.Mistakes) > 0 || len(lines) == 0 {
		return err
	}
	return storePart()
}
