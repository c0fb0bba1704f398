package subjects

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/internal/async"
)

const (
	durableBatch = 256
	// durableLinger lets a batch gather, since handling one costs little more than handling a message.
	durableLinger = 20 * time.Millisecond
	durableRetry  = time.Second
)

// durable is a consumer that several processes share, and that delivers each message until one of
// them has handled it.
type durable struct {
	store       *store
	name        string
	filter      string
	headersOnly bool
	// inOrder hands out one message at a time.
	inOrder bool
}

func (d durable) open(ctx context.Context) (jetstream.Consumer, error) {
	bus := d.store.bus
	cfg := jetstream.ConsumerConfig{
		Durable: d.name, FilterSubject: d.filter, HeadersOnly: d.headersOnly,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: bus.cfg.Jobs.Lease, MaxDeliver: -1, MaxAckPending: 1 << 16,
	}
	if d.inOrder {
		cfg.MaxAckPending = 1
	}
	ctx, cancel := context.WithTimeout(ctx, 2*tryTimeout)
	defer cancel()
	return bus.jsIn.CreateOrUpdateConsumer(ctx, d.store.name, cfg)
}

// handled is the sequence up to which every message has been handled.
func (d durable) handled(ctx context.Context) (uint64, error) {
	var reply struct {
		apiError
		AckFloor jetstream.SequenceInfo `json:"ack_floor"`
	}
	err := d.store.bus.callAPI(ctx, "CONSUMER.INFO."+d.store.name+"."+d.name, nil, &reply)
	return reply.AckFloor.Stream, err
}

// followEach is follow for a handler that takes one message. It runs a few at once.
func (d durable) followEach(ctx context.Context, handle func(context.Context, stored) error) {
	d.follow(ctx, func(ctx context.Context, batch []stored) []error {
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

// follow passes batches to handle until ctx ends. It returns an error for each message, and those
// that are not nil come again.
func (d durable) follow(ctx context.Context, handle func(context.Context, []stored) []error) {
	var warned time.Time
	warn := func(err error) {
		if ctx.Err() == nil && time.Since(warned) > time.Minute {
			warned = time.Now()
			d.store.bus.log.Warn("a background step failed and will be repeated", "step", d.name, "error", err)
		}
	}
	for ctx.Err() == nil {
		if err := d.consume(ctx, handle, warn); err != nil {
			warn(err)
			async.Sleep(ctx, durableRetry)
		}
	}
}

func (d durable) consume(ctx context.Context, handle func(context.Context, []stored) []error, warn func(error)) error {
	consumer, err := d.open(ctx)
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		batch, err := d.fetch(ctx, consumer)
		if len(batch) > 0 {
			d.settle(ctx, batch, handle, warn)
		}
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	return nil
}

// fetch waits a few seconds for one message, then takes those that have gathered behind it.
func (d durable) fetch(ctx context.Context, consumer jetstream.Consumer) ([]jetstream.Msg, error) {
	waiting, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	first, err := consumer.Fetch(1, jetstream.FetchContext(waiting))
	if err != nil {
		return nil, err
	}
	msg, ok := <-first.Messages()
	if !ok {
		return nil, first.Error()
	}
	batch := []jetstream.Msg{msg}
	if d.inOrder {
		return batch, nil
	}
	if meta, err := msg.Metadata(); err == nil && meta.NumPending < durableBatch {
		async.Sleep(ctx, durableLinger)
	}
	rest, err := consumer.FetchNoWait(durableBatch - 1)
	if err != nil {
		return batch, err
	}
	for msg := range rest.Messages() {
		batch = append(batch, msg)
	}
	return batch, nil
}

func (d durable) settle(ctx context.Context, batch []jetstream.Msg, handle func(context.Context, []stored) []error, warn func(error)) {
	messages := make([]stored, len(batch))
	for i, msg := range batch {
		messages[i] = stored{Subject: msg.Subject(), Data: msg.Data()}
		if meta, err := msg.Metadata(); err == nil {
			messages[i].Seq, messages[i].Time = meta.Sequence.Stream, meta.Timestamp
		}
	}
	working, done := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for async.Sleep(working, d.store.bus.cfg.Jobs.Lease/3) {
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
		if failures[i] == nil || errors.Is(failures[i], ErrMalformed) {
			_ = msg.Ack()
		} else {
			_ = msg.NakWithDelay(durableRetry)
		}
	}
}
