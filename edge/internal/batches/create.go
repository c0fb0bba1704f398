package batches

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/batchfile"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// A part is what the keeper reads, and makes jobs of, in one step.
	partLines = 1000
	partBytes = 4 << 20
	// splitCopies allows for the longest line in a buffer that doubles, and for its copy in the part.
	splitCopies = 3

	maxBatchMetadata = 16
)

// CreateBatch checks the whole file before it answers, so a batch is never left half begun by a mistake.
func (h *Handlers) CreateBatch(c *web.Ctx, who access.Caller) error {
	batch, err := h.readBatch(c, who)
	if err != nil {
		return err
	}
	stored, err := h.Bus.Batch(h.Stages.Running, batch.ID, batch.Tenant)
	if errors.Is(err, subjects.ErrNotFound) {
		stored, err = h.storeBatch(c, batch, who)
	}
	if err != nil {
		return err
	}
	if stored.InputFileID != batch.InputFileID || stored.Endpoint != batch.Endpoint {
		return api.KeyReused.Refuse("this %s was used for another batch", api.HeaderIdempotencyKey)
	}
	return h.replyWithBatch(c, stored)
}

func (h *Handlers) readBatch(c *web.Ctx, who access.Caller) (*subjects.Batch, error) {
	request, err := who.NewJob(c, h.Jobs)
	if err != nil {
		return nil, err
	}
	now := time.Now().UTC()
	batch := &subjects.Batch{
		ID: subjects.NewID("batch"), Tenant: request.Tenant, Feature: request.Feature, Priority: request.Priority,
		Header: request.Header, NoFallback: request.NoFallback, CreatedAt: now,
		ExpiresAt: now.Add(min(cmp.Or(request.ExpiresIn, c.Config.Jobs.ExpiresIn), c.Config.Jobs.ExpiresIn)),
	}
	if c.Get(api.HeaderPriority) == "" {
		batch.Priority = c.Config.Priorities[len(c.Config.Priorities)-1].Name
	}
	if request.IdempotencyKey != "" {
		batch.ID = subjects.DerivedID("batch", request.Tenant, request.IdempotencyKey)
	}
	if err := c.ReadJSON(&batch.BatchRequest); err != nil {
		return nil, err
	}
	batch.Endpoint, batch.CompletionWindow = wire.WithVersion(batch.Endpoint), cmp.Or(batch.CompletionWindow, "24h")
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

func (h *Handlers) storeBatch(c *web.Ctx, batch *subjects.Batch, who access.Caller) (*subjects.Batch, error) {
	file, err := h.findFile(batch.InputFileID, who)
	if err == nil {
		err = h.Jobs.Allow(batch.Tenant)
	}
	if err == nil {
		err = c.ReserveWork(splitCopies * min(file.Bytes, int64(c.Config.Jobs.MaxBody)+partBytes))
	}
	if err != nil {
		return nil, err
	}
	err = h.split(c.Config, file, batch, who)
	if err != nil || len(batch.Mistakes) > 0 {
		_ = h.Bus.DeleteParts(h.Stages.Running, batch.Parts) // if this fails, the keeper finds them
		batch.Parts = nil
	}
	if errors.Is(err, subjects.ErrNotFound) {
		return nil, errUnknownFile
	} else if err != nil {
		return nil, err
	}
	return h.Bus.CreateBatch(h.Stages.Running, batch)
}

// split gives the batch the file's lines as parts, or its mistakes.
func (h *Handlers) split(cfg *config.Config, file *subjects.File, batch *subjects.Batch, who access.Caller) error {
	reserved := h.Jobs.Storage.Reserve(batch.Tenant)
	defer reserved.Done()
	if err := reserved.Add(file.Bytes); err != nil {
		return err
	}
	content, _, err := h.Bus.OpenBlob(h.Stages.Grace, file.Blob)
	if err != nil {
		return err
	}
	rules := batchfile.Rules{
		Endpoint: batch.Endpoint, MaxLines: cfg.Batches.MaxLines, MaxLineBytes: int(cfg.Jobs.MaxBody) + web.EnvelopeRoom,
		Label: func(line *subjects.BatchLine) error {
			named, err := who.Narrow(line.Tenant)
			line.Tenant, line.Feature = named.Tenant(), cmp.Or(line.Feature, batch.Feature)
			return cmp.Or(err, jobs.CheckName("feature", line.Feature), h.Jobs.Scopes(who.Models(), line.Tenant).CheckBody(batch.Endpoint, line.Body))
		},
	}
	var lines []subjects.BatchLine
	size := 0
	storePart := func() error {
		part, err := h.Bus.StorePart(h.Stages.Grace, batch.ID, lines)
		batch.Parts, lines, size = append(batch.Parts, part), nil, 0
		return err
	}
	batch.Mistakes, err = batchfile.Read(content, rules, func(line subjects.BatchLine) error {
		model := rawjson.Of(line.Body).Get("model").Str()
		if size == 0 && len(batch.Parts) == 0 && len(model) <= jobs.MaxName {
			batch.Model = strings.Clone(model)
		} else if model != batch.Model {
			batch.Model = ""
		}
		lines, size = append(lines, line), size+len(line.Body)
		if len(lines) < partLines && size < partBytes {
			return nil
		}
		return storePart()
	})
	if err != nil || len(batch.Mistakes) > 0 || len(lines) == 0 {
		return err
	}
	return storePart()
}
