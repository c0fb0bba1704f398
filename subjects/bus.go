package subjects

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/config"
)

// Bus is one process's access to NATS.
type Bus struct {
	// Requests and publishes go on out. Subscriptions go on in, so that a flood of deliveries
	// never holds up the reply to a write.
	out, in     *nats.Conn
	jsOut, jsIn jetstream.JetStream
	cfg         *config.Config
	log         *slog.Logger

	queue, outcomes, usage, chunks, journal, timers, intake *store
	jobs, batches, quotas, keys, tenants, blobs             *store
	objects                                                 jetstream.ObjectStore

	storageLow atomic.Bool

	mu          sync.Mutex
	onReconnect []func()
}

// Connect waits until NATS answers and has the streams that these roles use, making those that
// are missing. An embedded server is reached through the options.
func Connect(ctx context.Context, cfg *config.Config, roles config.Roles, log *slog.Logger, options ...nats.Option) (*Bus, error) {
	b := &Bus{cfg: cfg, log: log}
	options = append(options, nats.CustomInboxPrefix(inboxOf(roles)))
	var err error
	if b.out, b.jsOut, err = b.dial("sluice-out", options); err != nil {
		return nil, err
	}
	if b.in, b.jsIn, err = b.dial("sluice-in", options); err != nil {
		b.out.Close()
		return nil, err
	}
	if err := b.awaitLayout(ctx, roles); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// inboxOf keeps each role's replies apart, so that NATS permissions can keep one from reading another's.
// A process with several roles uses the first one's.
func inboxOf(roles config.Roles) string {
	switch {
	case roles.Edge:
		return "sluice.inbox.edge"
	case roles.Worker:
		return "sluice.inbox.worker"
	default:
		return "sluice.inbox.recorder"
	}
}

func (b *Bus) dial(name string, extra []nats.Option) (*nats.Conn, jetstream.JetStream, error) {
	complaints := rate.Sometimes{First: 3, Interval: time.Second} // a broken connection fails every write
	options := append(credentials(b.cfg.NATS),
		nats.Name(name),
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(250*time.Millisecond),
		// With a buffer, a write that was reported as failed could still be sent much later.
		nats.ReconnectBufSize(-1),
		// A frozen server must be noticed well within a lease.
		nats.PingInterval(min(b.cfg.Jobs.Lease/2, 5*time.Second)),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				b.log.Warn("lost the connection to NATS", "connection", name, "error", err)
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) { b.reconnected(name) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			complaints.Do(func() { b.log.Warn("NATS reported an error", "connection", name, "error", err) })
		}),
	)
	conn, err := nats.Connect(b.cfg.NATS.URL, append(options, extra...)...)
	if err != nil {
		return nil, nil, fmt.Errorf("connect to NATS: %w", err)
	}
	js, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
		return nil, nil, fmt.Errorf("open JetStream: %w", err)
	}
	return conn, js, nil
}

func credentials(cfg config.NATS) []nats.Option {
	var options []nats.Option
	if cfg.User != "" {
		options = append(options, nats.UserInfo(cfg.User, cfg.Password))
	}
	if cfg.Token != "" {
		options = append(options, nats.Token(cfg.Token))
	}
	if cfg.CredsFile != "" {
		options = append(options, nats.UserCredentials(cfg.CredsFile))
	}
	if cfg.TLS.CAFile != "" {
		options = append(options, nats.RootCAs(cfg.TLS.CAFile))
	}
	if cfg.TLS.CertFile != "" {
		options = append(options, nats.ClientCert(cfg.TLS.CertFile, cfg.TLS.KeyFile))
	}
	return options
}

// awaitLayout lets processes start before NATS does, and all at once.
func (b *Bus) awaitLayout(ctx context.Context, roles config.Roles) error {
	var warned time.Time
	for {
		err := b.ensureLayout(ctx, roles)
		if err == nil || errors.Is(err, ErrNewerFormat) {
			return err
		}
		if time.Since(warned) > 10*time.Second {
			warned = time.Now()
			b.log.Warn("waiting for NATS", "error", errors.Join(err, b.out.LastError()))
		}
		if !async.Sleep(ctx, 250*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// OnReconnect has fn called whenever a connection is back, since signals may have been missed.
func (b *Bus) OnReconnect(fn func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.onReconnect = append(b.onReconnect, fn)
}

func (b *Bus) reconnected(name string) {
	b.log.Info("connected to NATS", "connection", name)
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, fn := range b.onReconnect {
		go fn()
	}
}

// Connected reports whether both connections are up.
func (b *Bus) Connected() bool { return b.out.IsConnected() && b.in.IsConnected() }

// Ping checks that JetStream answers, which a connection to a cluster without a quorum does not show.
func (b *Bus) Ping(ctx context.Context) error {
	if !b.Connected() {
		return ErrUnavailable
	}
	_, err := b.usage.info(ctx, "")
	return err
}

// Close sends what is buffered and closes the connections.
func (b *Bus) Close() {
	b.in.Close()
	b.out.Close()
}

var sendBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// send publishes a message on core NATS. The client copies it, so its buffer can be used again.
func (b *Bus) send(subject, reply string, head any, body []byte) error {
	data := sendBuffers.Get().(*bytes.Buffer)
	defer sendBuffers.Put(data)
	data.Reset()
	encodeTo(data, head, body)
	return b.out.PublishMsg(&nats.Msg{Subject: subject, Reply: reply, Data: data.Bytes()})
}

// listen subscribes, and returns once the server knows of it.
func (b *Bus) listen(subject, group string, handle nats.MsgHandler) (stop func(), err error) {
	sub, err := b.in.QueueSubscribe(subject, group, handle)
	if err != nil {
		return nil, fmt.Errorf("subscribe to %s: %w", subject, err)
	}
	// If this fails the connection is down, and the subscription is sent again with the next one.
	_ = b.in.FlushTimeout(tryTimeout)
	return func() { _ = sub.Unsubscribe() }, nil
}
