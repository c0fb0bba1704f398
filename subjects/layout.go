package subjects

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/config"
)

const (
	formatMetadata = "sluice.format"
	// duplicateWindow covers the retries of one write. Later repeats are caught by the job's state.
	duplicateWindow = 30 * time.Second
	maxIntake       = 1_000_000
)

// part is one stream of the layout, and where the Bus keeps it.
type part struct {
	into   **store
	wanted bool
	config jetstream.StreamConfig
}

func (b *Bus) layout(roles config.Roles) []part {
	runsJobs := roles.Edge || roles.Worker
	bell := func(from, to string, headersOnly bool) *jetstream.RePublish {
		return &jetstream.RePublish{Source: from + ">", Destination: to + ">", HeadersOnly: headersOnly}
	}
	return []part{
		{&b.queue, runsJobs, jetstream.StreamConfig{
			Name: queueStream, Description: "One message per queued or running job",
			Subjects: []string{queuePrefix + ">"}, Retention: jetstream.WorkQueuePolicy,
			// Edges enforce max_queued. The room above it is for moves to a next target.
			MaxMsgs: 2*int64(b.cfg.Jobs.MaxQueued) + 10_000, MaxConsumers: b.cfg.Jobs.MaxLanes,
			Discard: jetstream.DiscardNew, AllowDirect: true, AllowMsgTTL: true, RePublish: bell(queuePrefix, queueBell, true),
		}},
		{&b.outcomes, runsJobs, jetstream.StreamConfig{
			Name: outcomesStream, Description: "One message per ended kept job",
			Subjects: []string{donePrefix + ">"},
			Discard:  jetstream.DiscardNew, AllowDirect: true, RePublish: bell(donePrefix, doneBell, false),
		}},
		{&b.chunks, runsJobs, jetstream.StreamConfig{
			Name: chunksStream, Description: "The streamed answers of kept jobs",
			Subjects: []string{chunksPrefix + ">"},
			Discard:  jetstream.DiscardNew, AllowDirect: true, RePublish: bell(chunksPrefix, chunksBell, true),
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
		// Without direct gets, every read of the object store goes to the leader.
		{&b.blobs, runsJobs, jetstream.StreamConfig{
			Name: "OBJ_" + blobsBucket, Description: "Large bodies, and files",
			Subjects: []string{blobChunkPrefix + ">", blobMetaPrefix + ">"},
			Discard:  jetstream.DiscardNew, AllowRollup: true,
		}},
	}
}

// bucketConfig is a KV bucket that also lets a message be deleted, which leaves no marker behind.
func bucketConfig(bucket, description string) jetstream.StreamConfig {
	cfg := jetstream.StreamConfig{
		Name: "KV_" + bucket, Description: description, Subjects: []string{bucketPrefix(bucket) + ">"},
		MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew, AllowRollup: true, AllowDirect: true,
		AllowMsgTTL: bucket == quotasBucket,
	}
	if bucket != jobsBucket && bucket != batchesBucket { // the others are watched
		cfg.RePublish = &jetstream.RePublish{Source: bucketPrefix(bucket) + ">", Destination: bucketBell(bucket) + ">"}
	}
	return cfg
}

func bucketBell(bucket string) string {
	return "sluice.bell." + strings.ToLower(strings.TrimPrefix(bucket, "SLUICE_")) + "."
}

func bucketPrefix(bucket string) string { return "$KV." + bucket + "." }

func (b *Bus) ensureLayout(ctx context.Context, roles config.Roles) error {
	if !b.Connected() {
		return ErrUnavailable
	}
	missing := slices.DeleteFunc(b.layout(roles), func(p part) bool { return !p.wanted || *p.into != nil })
	// Nothing is changed until every stream is known to be of a format that this release reads.
	found := make([]*jetstream.StreamInfo, len(missing))
	for i, part := range missing {
		var err error
		if found[i], err = b.findStream(ctx, part.config.Name); err != nil {
			return fmt.Errorf("stream %s: %w", part.config.Name, err)
		}
	}
	for i, part := range missing {
		actual, err := b.ensureStream(ctx, found[i], part.config)
		if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == codeStorageExceeded && part.into == &b.usage {
			err = fmt.Errorf("%w; NATS must have room for usage.max_buffer, so lower that or give it more", err)
		}
		if err != nil {
			return fmt.Errorf("stream %s: %w", part.config.Name, err)
		}
		*part.into = &store{bus: b, name: actual.Name, direct: actual.AllowDirect && actual.Replicas == 1}
	}
	if b.blobs == nil {
		return nil
	}
	var err error
	b.objects, err = b.jsIn.ObjectStore(ctx, blobsBucket)
	return err
}

// findStream returns nil for a stream that does not exist, and refuses one of a newer format.
func (b *Bus) findStream(ctx context.Context, name string) (*jetstream.StreamInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	stream, err := b.jsOut.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if version, _ := strconv.Atoi(stream.CachedInfo().Config.Metadata[formatMetadata]); version > formatVersion {
		return nil, fmt.Errorf("%w: version %d; run a newer Sluice", ErrNewerFormat, version)
	}
	return stream.CachedInfo(), nil
}

// ensureStream makes the stream, or brings its limits up to date. It never lowers the replicas,
// and leaves alone whatever else an operator has changed.
func (b *Bus) ensureStream(ctx context.Context, found *jetstream.StreamInfo, want jetstream.StreamConfig) (jetstream.StreamConfig, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*tryTimeout)
	defer cancel()
	want.Replicas, want.Duplicates = b.cfg.NATS.Replicas, duplicateWindow
	want.Metadata = map[string]string{formatMetadata: strconv.Itoa(formatVersion)}

	if found == nil {
		_, err := b.jsOut.CreateStream(ctx, want)
		return want, err
	}
	if have, changed := upToDate(found, want); !changed {
		return have, nil
	}
	// All of the configuration is written, so it is read again: another process may be starting too.
	stream, err := b.jsOut.Stream(ctx, want.Name)
	if err != nil {
		return want, err
	}
	have, _ := upToDate(stream.CachedInfo(), want)
	_, err = b.jsOut.UpdateStream(ctx, have)
	return have, err
}

func upToDate(stream *jetstream.StreamInfo, want jetstream.StreamConfig) (have jetstream.StreamConfig, changed bool) {
	have = stream.Config
	changed = have.Replicas < want.Replicas
	have.Replicas = max(have.Replicas, want.Replicas)
	changed = adopt(&have.MaxMsgs, want.MaxMsgs) || changed
	changed = adopt(&have.MaxConsumers, want.MaxConsumers) || changed
	// A lower limit would trim what is stored, so it waits for a start at which the stream fits.
	if want.MaxBytes > int64(stream.State.Bytes) {
		changed = adopt(&have.MaxBytes, want.MaxBytes) || changed
	}
	if have.MaxMsgs > 0 {
		have.MaxMsgs = max(have.MaxMsgs, 2*int64(stream.State.Msgs))
	}
	return have, changed
}

// adopt takes over a limit that is set, and reports whether that changed it.
func adopt[T int | int64](have *T, want T) bool {
	if want == 0 || *have == want {
		return false
	}
	*have = want
	return true
}
