package subjects

import (
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"strings"

	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// messageOverhead is about what NATS stores with a message, beside its subject and data.
const messageOverhead = 40

// StoredCount adds up the bytes that each tenant has in kept jobs, files and open batches. It reads each stored
// message once and writes nothing, so it also counts what an earlier release stored or a restore brought back.
// NATS does not announce deletes, so it infers them: from an erased record, from a pack, from outcomes that retention has
// removed, from a batch that has ended, and from the list of files. One goroutine at a time may use it.
type StoredCount struct {
	bus     *Bus
	tenants map[string]*tenantBytes
	// owners has each job and batch by a hash of its id, since there can be millions.
	owners map[uint64]ownerBytes
	seed   maphash.Seed
	files  map[string]*File

	// read is the last sequence that was read of each stream, and state what it had when that update began.
	read  map[*store.Store]uint64
	state map[*store.Store]store.State
}

type tenantBytes struct{ bytes int64 }

// ownerBytes is what one job or batch has stored.
type ownerBytes struct {
	// tenant is nil until the record has been read. A blob is stored before it.
	tenant *tenantBytes
	// prompt is a job's record and inputs, of which the queue holds a copy until the job ends. frames is its
	// stream until that is packed, texts the rest that erasing removes, and kept what stays until retention.
	prompt, frames, texts, kept int64
	// seq is the owner's newest message in the jobs bucket, or for a batch the batches bucket.
	seq, outcome uint64
	batch        bool
}

func (o ownerBytes) total() int64 {
	if o.outcome == 0 {
		return 2*o.prompt + o.frames + o.texts + o.kept
	}
	return o.prompt + o.frames + o.texts + o.kept
}

// Footprint is about what storing and queuing a record adds to its tenant's count.
func (r *Record) Footprint() int64 {
	const head = 600
	size := 2 * int64(head+len(r.Metadata))
	if len(r.Body) > inlineLimit {
		return size + int64(len(r.Body))
	}
	return size + 2*int64(len(r.Body))
}

// NewStoredCount returns a count that is empty until its first Update. It needs an edge's permissions.
func (b *Bus) NewStoredCount() *StoredCount {
	return &StoredCount{
		bus: b, tenants: map[string]*tenantBytes{}, owners: map[uint64]ownerBytes{}, seed: maphash.MakeSeed(),
		files: map[string]*File{}, read: map[*store.Store]uint64{}, state: map[*store.Store]store.State{},
	}
}

// Update reads what has changed, and returns the bytes of each tenant that has any. After an error, the next
// call goes on from where this one stopped.
func (c *StoredCount) Update(ctx context.Context) (map[string]int64, error) {
	b, now := c.bus, map[*store.Store]store.State{}
	for _, stream := range []*store.Store{b.blobs.Stream, b.chunks, b.outcomes, b.jobs, b.batches} {
		state, err := stream.Info(ctx, "")
		if err != nil {
			return nil, err
		}
		if state.LastSeq < c.read[stream] { // the stream has lost writes or was replaced
			*c = *b.NewStoredCount()
		}
		now[stream] = state
	}
	// The buckets come last, since they say what was erased of the rest.
	err := errors.Join(c.readBlobs(ctx, now), c.readOn(ctx, b.chunks, chunksPrefix, now, c.addChunk))
	if err == nil {
		err = errors.Join(
			c.readOn(ctx, b.outcomes, donePrefix, now, c.addOutcome),
			c.readOn(ctx, b.jobs, jobsPrefix, now, c.addJobKey),
			c.readOn(ctx, b.batches, batchesPrefix, now, c.addBatchKey))
	}
	if err == nil {
		err = c.dropRemoved(ctx, now)
	}
	if err != nil {
		return nil, err
	}
	c.state = now
	return c.totals(), nil
}

func (c *StoredCount) totals() map[string]int64 {
	totals := make(map[string]int64, len(c.tenants))
	for name, tenant := range c.tenants {
		if tenant.bytes > 0 {
			totals[name] = tenant.bytes
		} else {
			delete(c.tenants, name) // no owner points to it, since each one that has a tenant has bytes
		}
	}
	for _, file := range c.files {
		totals[file.Tenant] += file.Bytes
	}
	return totals
}

// readOn passes a stream's unread messages to add, with the tokens of their subject that follow the prefix.
func (c *StoredCount) readOn(ctx context.Context, stream *store.Store, prefix string, now map[*store.Store]store.State,
	add func(tokens []string, msg store.Message),
) error {
	last := now[stream].LastSeq
	if c.read[stream] == last {
		return nil
	}
	for msg, err := range stream.Forward(ctx, prefix+">", c.read[stream]) {
		if err != nil || msg.Seq > last {
			return err
		}
		if tokens := strings.Split(strings.TrimPrefix(msg.Subject, prefix), "."); len(tokens) >= 2 {
			add(tokens, msg)
		}
		c.read[stream] = msg.Seq
	}
	return nil
}

// readBlobs leaves out the bodies of held calls, which last no longer than a connection, and files, which state
// their own size.
func (c *StoredCount) readBlobs(ctx context.Context, now map[*store.Store]store.State) error {
	b := c.bus
	if c.read[b.blobs.Stream] == now[b.blobs.Stream].LastSeq {
		return nil
	}
	for blob, err := range b.blobs.After(ctx, c.read[b.blobs.Stream]) {
		if err != nil {
			return err
		}
		id, _, _ := strings.Cut(blob.Name, "/")
		size := blob.Size
		if IsID("batch", id) {
			c.change(id, func(o *ownerBytes) { o.texts, o.seq, o.batch = o.texts+size, now[b.batches].LastSeq+1, true })
		} else if IsID("job", id) && blob.Description == "" {
			c.change(id, func(o *ownerBytes) { o.texts, o.seq = o.texts+size, now[b.jobs].LastSeq+1 })
		}
		c.read[b.blobs.Stream] = blob.Seq
	}
	c.read[b.blobs.Stream] = max(c.read[b.blobs.Stream], now[b.blobs.Stream].LastSeq)
	return nil
}

func storedSize(msg store.Message) int64 {
	return int64(len(msg.Subject) + len(msg.Data) + messageOverhead)
}

func (c *StoredCount) addChunk(tokens []string, msg store.Message) {
	c.change(tokens[0], func(o *ownerBytes) { o.frames += storedSize(msg) })
}

func (c *StoredCount) addOutcome(tokens []string, msg store.Message) {
	c.change(tokens[1], func(o *ownerBytes) { o.tenant, o.kept, o.outcome = c.tenant(tokens[0]), storedSize(msg), msg.Seq })
}

func (c *StoredCount) addJobKey(tokens []string, msg store.Message) {
	switch kind, id := tokens[0], tokens[1]; {
	case kind == "input":
		c.change(id, func(o *ownerBytes) { o.prompt, o.seq = o.prompt+storedSize(msg), msg.Seq })
	case kind == "answer":
		c.change(id, func(o *ownerBytes) {
			if _, isPack := parsePackKey(msg.Subject); isPack {
				o.frames = 0
			}
			o.texts, o.seq = o.texts+storedSize(msg), msg.Seq
		})
	case kind == "job" && len(tokens) == 3:
		var record struct {
			Erased bool `json:"erased"`
		}
		_, _ = decode(msg.Data, &record) // a record of a newer format takes room all the same
		c.change(id, func(o *ownerBytes) {
			if record.Erased {
				o.prompt, o.frames, o.texts = 0, 0, 0
			}
			o.tenant, o.prompt, o.seq = c.tenant(tokens[2]), o.prompt+storedSize(msg), msg.Seq
		})
	}
}

func (c *StoredCount) addBatchKey(tokens []string, msg store.Message) {
	switch kind, id := tokens[0], tokens[1]; {
	case kind == "file" && len(tokens) == 3:
		if file, err := readFile(msg); err == nil {
			c.files[msg.Subject] = file
		}
	case kind == "batch" && len(tokens) == 3:
		c.change(id, func(o *ownerBytes) {
			o.tenant, o.kept, o.seq, o.batch = c.tenant(tokens[2]), storedSize(msg), msg.Seq, true
		})
	case kind == "result":
		c.change(id, func(o *ownerBytes) { o.texts, o.seq, o.batch = o.texts+storedSize(msg), msg.Seq, true })
	case kind == "state":
		var state BatchState
		if _, err := decode(msg.Data, &state); err == nil && !state.EndedAt.IsZero() {
			c.drop(maphash.String(c.seed, id)) // its parts and results go, and its files count for themselves
		}
	}
}

// dropRemoved forgets the owners and files that the streams no longer have.
func (c *StoredCount) dropRemoved(ctx context.Context, now map[*store.Store]store.State) error {
	b := c.bus
	trimmed := func(stream *store.Store) bool { return now[stream].FirstSeq != c.state[stream].FirstSeq }
	if trimmed(b.outcomes) || trimmed(b.jobs) || trimmed(b.batches) {
		for key, o := range c.owners {
			stream, seq := b.jobs, o.seq
			if o.batch {
				stream = b.batches
			} else if o.outcome != 0 {
				stream, seq = b.outcomes, o.outcome
			}
			if seq < now[stream].FirstSeq {
				c.drop(key)
			}
		}
	}
	if is, was := now[b.batches], c.state[b.batches]; is.LastSeq == was.LastSeq && is.Messages == was.Messages {
		return nil
	}
	listed, err := b.batches.Info(ctx, fileKey("*", ""))
	if err == nil {
		maps.DeleteFunc(c.files, func(key string, _ *File) bool { return listed.Subjects[key] == 0 })
	}
	return err
}

func (c *StoredCount) tenant(token string) *tenantBytes {
	name := unescape(token)
	if c.tenants[name] == nil {
		c.tenants[name] = &tenantBytes{}
	}
	return c.tenants[name]
}

// change edits an owner's bytes, and keeps its tenant's total in step.
func (c *StoredCount) change(id string, edit func(*ownerBytes)) {
	key := maphash.String(c.seed, id)
	owner := c.owners[key]
	c.drop(key)
	edit(&owner)
	c.owners[key] = owner
	if owner.tenant != nil {
		owner.tenant.bytes += owner.total()
	}
}

func (c *StoredCount) drop(key uint64) {
	if owner := c.owners[key]; owner.tenant != nil {
		owner.tenant.bytes -= owner.total()
	}
	delete(c.owners, key)
}
