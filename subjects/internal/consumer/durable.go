// Package consumer takes messages from JetStream consumers: Durable for background work that processes
// share, and Puller for the queue's lanes.
package consumer

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects/internal/conn"
	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

const (
	maxBatch = 256
	// linger lets messages gather, since handling a batch costs little more than handling one.
	linger     = 20 * time.Millisecond
	retryDelay = time.Second
)

// Durable is a consumer that several processes share, and that delivers each message until one of
// them has handled it.
type Durable struct {
	Store  *store.Store
	Name   string
	Filter string
	// Lease is how long a process may be silent about a message before another gets it.
	Lease       time.Duration
	HeadersOnly bool
	// InOrder hands out one message at a time.
	InOrder bool
}

// Open makes or updates the consumer.
func (d Durable) Open(ctx context.Context) (jetstream.Consumer, error) {
	cfg := jetstream.ConsumerConfig{
		Durable: d.Name, FilterSubject: d.Filter, HeadersOnly: d.HeadersOnly,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: d.Lease, MaxDeliver: -1, MaxAckPending: 1 << 16,
	}
	if d.InOrder {
		cfg.MaxAckPending = 1
	}
	ctx, cancel := context.WithTimeout(ctx, 2*conn.TryTimeout)
	defer cancel()
	return d.Store.Conn.JSIn.CreateOrUpdateConsumer(ctx, d.Store.Name, cfg)
}

// Handled returns the sequence up to which every message has been handled.
func (d Durable) Handled(ctx context.Context) (uint64, error) {
	var reply struct {
		conn.APIError
		AckFloor jetstream.SequenceInfo `json:"ack_floor"`
	}
	err := d.Store.Conn.CallAPI(ctx, "CONSUMER.INFO."+d.Store.Name+"."+d.Name, nil, &reply)
	return reply.AckFloor.Stream, err
}

// FollowEach is Follow for a handler that takes one message. It runs a few at once.
func (d Durable) FollowEach(ctx context.Context, handle func(context.Context, store.Message) error) {
	d.Follow(ctx, func(ctx context.Context, batch []store.Message) []error {
		failures := make([]error, len(batch))
		var group errgroup.Group
		group.SetLimit(8)
		for i, msg := range batch {
			group.Go(func() error { failures[i] = handle(ctx, msg); return nil })
		}
		_ = group.Wait()
		return failures
	})
}

// Follow passes batches to handle until ctx ends. The handler returns one error for each message, and a
// message whose error is not nil is delivered again.
func (d Durable) Follow(ctx context.Context, handle func(context.Context, []store.Message) []error) {
	var warned time.Time
	warn := func(err error) {
		if ctx.Err() == nil && time.Since(warned) > time.Minute {
			warned = time.Now()
			d.Store.Conn.Log.Warn("a background step failed and will be repeated", "step", d.Name, "error", err)
		}
	}
	for ctx.Err() == nil {
		if err := d.consume(ctx, handle, warn); err != nil {
			warn(err)
			async.Sleep(ctx, retryDelay)
		}
	}
}

func (d Durable) consume(ctx context.Context, handle func(context.Context, []store.Message) []error, warn func(error)) error {
	source, err := d.Open(ctx)
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		batch, err := d.fetch(ctx, source)
		if len(batch) > 0 {
			d.process(ctx, batch, handle, warn)
		}
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	return nil
}

// fetch waits a few seconds for one message, then takes those that have gathered behind it.
func (d Durable) fetch(ctx context.Context, source jetstream.Consumer) ([]jetstream.Msg, error) {
	waiting, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	first, err := source.Fetch(1, jetstream.FetchContext(waiting))
	if err != nil {
		return nil, err
	}
	msg, ok := <-first.Messages()
	if !ok {
		return nil, first.Error()
	}
	batch := []jetstream.Msg{msg}
	if d.InOrder {
		return batch, nil
	}
	if meta, err := msg.Metadata(); err == nil && meta.NumPending < maxBatch {
		async.Sleep(ctx, linger)
	}
	rest, err := source.FetchNoWait(maxBatch - 1)
	if err != nil {
		return batch, err
	}
	for msg := range rest.Messages() {
		batch = append(batch, msg)
	}
	return batch, nil
}

// process renews the batch's leases while handle runs, then acks or naks each message.
func (d Durable) process(ctx context.Context, batch []jetstream.Msg, handle func(context.Context, []store.Message) []error, warn func(error)) {
	messages := make([]store.Message, len(batch))
	for i, msg := range batch {
		messages[i] = store.Message{Subject: msg.Subject(), Data: msg.Data()}
		if meta, err := msg.Metadata(); err == nil {
			messages[i].Seq, messages[i].Time = meta.Sequence.Stream, meta.Timestamp
		}
	}
	working, done := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for async.Sleep(working, d.Lease/3) {
			for _, msg := range batch {
				_ = msg.InProgress()
			}
		}
	})
	failures := handle(ctx, messages)
	done()
	renewing.Wait()
	// A lost ack or nak only repeats a step that is safe to repeat.
	for i, msg := range batch {
		if failures[i] != nil {
			warn(failures[i])
		}
		if failures[i] == nil || errors.Is(failures[i], format.ErrMalformed) {
			_ = msg.Ack()
		} else {
			_ = msg.NakWithDelay(retryDelay)
		}
	}
}
