package subjects

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects/internal/blob"
	"github.com/sluice-llm/sluice/subjects/internal/conn"
	"github.com/sluice-llm/sluice/subjects/internal/consumer"
	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// Bus is one process's access to NATS.
type Bus struct {
	conn *conn.Conn
	cfg  *config.Config
	log  *slog.Logger
	// processID is set by NewAnnouncer, before the roles start.
	processID string

	queue, outcomes, usage, chunks, journal, timers, intake *store.Store
	jobs, batches, quotas, keys, tenants                    *store.Store
	blobs                                                   blob.Store
	// owners is nil if NATS refuses this process the subject missingPermission.
	owners            *store.Store
	missingPermission string
	// missingTenantPermission is what MissingTenantPermission returns.
	missingTenantPermission string
	// missingChunksPermission is a subject that a worker needs to read frames back, and that NATS refuses it.
	missingChunksPermission string

	storage atomic.Pointer[api.Storage]
	// outboxDenied is the subject that NATS has refused this process, if webhooks lack a permission.
	outboxDenied atomic.Pointer[string]
}

func dial(cfg *config.Config, log *slog.Logger, options []nats.Option) (*Bus, error) {
	c, err := conn.Dial(cfg.NATS, cfg.Jobs.Lease, log, options...)
	if err != nil {
		return nil, err
	}
	return &Bus{conn: c, cfg: cfg, log: log, blobs: blob.Store{Bucket: blobsBucket}}, nil
}

// Connect waits until NATS answers and has the streams that these roles use, making those that
// are missing. An embedded server is reached through the options.
func Connect(ctx context.Context, cfg *config.Config, roles config.Roles, log *slog.Logger, options ...nats.Option) (*Bus, error) {
	b, err := dial(cfg, log, append(options, nats.CustomInboxPrefix(inboxOf(roles))))
	if err != nil {
		return nil, err
	}
	if err := b.awaitLayout(ctx, roles); err != nil {
		b.Close()
		return nil, err
	}
	if b.missingPermission != "" {
		log.Warn("stored responses are not tied to their tenant and account, since a NATS permission is missing; add it and restart", "subject", b.missingPermission)
	}
	return b, nil
}

// inboxOf gives each role its own reply subjects, so that NATS permissions can stop one role from reading
// another's replies. A process with several roles uses the first one's.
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

// awaitLayout retries until the streams exist, so processes may start before NATS does, or all at once.
func (b *Bus) awaitLayout(ctx context.Context, roles config.Roles) error {
	var warned time.Time
	for {
		err := b.ensureLayout(ctx, roles)
		if err == nil || errors.Is(err, ErrNewerFormat) {
			return err
		}
		if time.Since(warned) > 10*time.Second {
			warned = time.Now()
			b.log.Warn("waiting for NATS", "error", errors.Join(err, b.conn.Out.LastError()))
		}
		if !async.Sleep(ctx, 250*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// OnReconnect has fn called whenever a connection is back, since notifications may have been missed.
func (b *Bus) OnReconnect(fn func()) { b.conn.OnReconnect(fn) }

// Connected reports whether both connections are up.
func (b *Bus) Connected() bool { return b.conn.Out.IsConnected() && b.conn.In.IsConnected() }

// Ping checks that JetStream answers. Connected is not enough: a cluster without a quorum still accepts
// connections.
func (b *Bus) Ping(ctx context.Context) error {
	if !b.Connected() {
		return ErrUnavailable
	}
	_, err := b.usage.Info(ctx, "")
	return err
}

// Close sends what is buffered and closes the connections.
func (b *Bus) Close() {
	b.conn.In.Close()
	b.conn.Out.Close()
}

func (b *Bus) send(subject, reply string, head any, body []byte) error {
	return b.conn.Send(subject, reply, head, body)
}

func (b *Bus) listen(subject, group string, handle nats.MsgHandler) (stop func(), err error) {
	return b.conn.Listen(subject, group, handle)
}

// durable returns the consumer of that name, which all processes share.
func (b *Bus) durable(stream *store.Store, name, filter string) consumer.Durable {
	return consumer.Durable{Store: stream, Name: name, Filter: filter, Lease: b.cfg.Jobs.Lease}
}

func decode(data []byte, head any) ([]byte, error) { return format.Decode(data, head) }
