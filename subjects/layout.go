package subjects

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects/internal/conn"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

const maxIntake = 1_000_000

// part is one stream of the layout, with the field of Bus that holds its store.
type part struct {
	into   **store.Store
	wanted bool
	config jetstream.StreamConfig
}

func (b *Bus) layout(roles config.Roles) []part {
	runsJobs := roles.Edge || roles.Worker
	notify := func(from, to string, headersOnly bool) *jetstream.RePublish {
		return &jetstream.RePublish{Source: from + ">", Destination: to + ">", HeadersOnly: headersOnly}
	}
	parts := []part{
		{&b.queue, runsJobs, jetstream.StreamConfig{
			Name: queueStream, Description: "One message per queued or running job",
			Subjects: []string{queuePrefix + ">"}, Retention: jetstream.WorkQueuePolicy,
			// Edges enforce max_queued. The room above it is for jobs that move to their next target.
			MaxMsgs: 2*int64(b.cfg.Jobs.MaxQueued) + 10_000, MaxConsumers: b.cfg.Jobs.MaxLanes,
			Discard: jetstream.DiscardNew, AllowDirect: true, AllowMsgTTL: true, RePublish: notify(queuePrefix, queueNotify, true),
		}},
		{&b.outcomes, runsJobs, jetstream.StreamConfig{
			Name: outcomesStream, Description: "One message per ended kept job",
			Subjects: []string{donePrefix + ">"},
			Discard:  jetstream.DiscardNew, AllowDirect: true, RePublish: notify(donePrefix, doneNotify, false),
		}},
		{&b.chunks, runsJobs, jetstream.StreamConfig{
			Name: chunksStream, Description: "The streamed answers of kept jobs",
			Subjects: []string{chunksPrefix + ">"},
			Discard:  jetstream.DiscardNew, AllowDirect: true, RePublish: notify(chunksPrefix, chunksNotify, true),
		}},
		{&b.journal, runsJobs, jetstream.StreamConfig{
			Name: journalStream, Description: "Held calls that have no queue message, until they are booked",
			Subjects: []string{journalPrefix + "*"}, Discard: jetstream.DiscardNew, AllowDirect: true,
		}},
		{&b.timers, runsJobs, jetstream.StreamConfig{
			Name: timersStream, Description: "Deadlines that kept jobs asked for",
			Subjects: []string{timerPrefix + ">", duePrefix + ">"}, AllowMsgSchedules: true, AllowRollup: true,
			AllowDirect: true,
		}},
		{&b.intake, roles.Edge, jetstream.StreamConfig{
			Name: intakeStream, Description: "Jobs that services publish, until an edge admits them",
			Subjects: []string{intakePrefix + "*"}, Retention: jetstream.WorkQueuePolicy,
			MaxMsgs: maxIntake, Discard: jetstream.DiscardNew,
		}},
		{&b.usage, true, jetstream.StreamConfig{
			Name: usageStream, Description: "Usage events, until the recorder has stored them",
			Subjects: []string{usageSubject}, Retention: jetstream.WorkQueuePolicy,
			MaxBytes: int64(b.cfg.Usage.MaxBuffer), Discard: jetstream.DiscardNew,
		}},
		{&b.jobs, runsJobs, bucketConfig(jobsBucket, "Kept jobs: records, states, inputs and answers")},
		{&b.batches, runsJobs, bucketConfig(batchesBucket, "Files, batches and their lines' results")},
		{&b.quotas, runsJobs, bucketConfig(quotasBucket, "Quotas, outages and pauses")},
		{&b.keys, roles.Edge, bucketConfig(keysBucket, "Hashes of the keys made at run time")},
		{&b.tenants, true, bucketConfig(tenantsBucket, "Tenants' plans and totals")},
		{&b.owners, runsJobs && b.missingPermission == "", ownersConfig(b.cfg.Jobs)},
		{new(*store.Store), false, outboxConfig()}, // OpenOutbox makes it
		// Without direct gets, every read of the object store goes to the leader.
		{&b.blobs.Stream, runsJobs, jetstream.StreamConfig{
			Name: "OBJ_" + blobsBucket, Description: "Large bodies, and files",
			Subjects: b.blobs.Subjects(),
			Discard:  jetstream.DiscardNew, AllowRollup: true,
		}},
	}
	for i := range parts {
		parts[i].config.Replicas = b.cfg.NATS.Replicas
	}
	return parts
}

// bucketConfig describes a KV bucket whose keys can be deleted outright, without a delete marker.
func bucketConfig(bucket, description string) jetstream.StreamConfig {
	cfg := jetstream.StreamConfig{
		Name: "KV_" + bucket, Description: description, Subjects: []string{bucketPrefix(bucket) + ">"},
		MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew, AllowRollup: true, AllowDirect: true,
		AllowMsgTTL: bucket == quotasBucket,
	}
	if bucket != jobsBucket && bucket != batchesBucket { // the other buckets are watched
		cfg.RePublish = &jetstream.RePublish{Source: bucketPrefix(bucket) + ">", Destination: bucketNotify(bucket) + ">"}
	}
	return cfg
}

func bucketNotify(bucket string) string {
	return "sluice.bell." + strings.ToLower(strings.TrimPrefix(bucket, "SLUICE_")) + "."
}

func bucketPrefix(bucket string) string { return "$KV." + bucket + "." }

func (b *Bus) ensureLayout(ctx context.Context, roles config.Roles) error {
	if !b.Connected() {
		return ErrUnavailable
	}
	if (roles.Edge || roles.Worker) && b.owners == nil && b.missingPermission == "" {
		denied, err := b.deniedOwners(roles)
		if err != nil {
			return err
		}
		b.missingTenantPermission, err = b.deniedTenantKeys(roles)
		if err != nil {
			return err
		}
		if roles.Worker {
			b.missingChunksPermission, err = b.deniedChunks()
		}
		if err != nil {
			return err
		}
		b.missingPermission = denied
	}
	missing := slices.DeleteFunc(b.layout(roles), func(p part) bool { return !p.wanted || *p.into != nil })
	// Nothing is changed until every stream is known to be of a format that this release reads.
	found := make([]*jetstream.StreamInfo, len(missing))
	for i, part := range missing {
		var err error
		found[i], err = store.Find(ctx, b.conn, part.config.Name)
		if err != nil {
			return fmt.Errorf("stream %s: %w", part.config.Name, err)
		}
	}
	for i, part := range missing {
		actual, err := store.Ensure(ctx, b.conn, found[i], part.config)
		if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == conn.CodeStorageExceeded && part.into == &b.usage {
			err = fmt.Errorf("%w; NATS must have room for usage.max_buffer, so lower that or give it more", err)
		}
		if err != nil {
			return fmt.Errorf("stream %s: %w", part.config.Name, err)
		}
		*part.into = &store.Store{Conn: b.conn, Name: actual.Name, Direct: actual.AllowDirect && actual.Replicas == 1}
	}
	return nil
}
