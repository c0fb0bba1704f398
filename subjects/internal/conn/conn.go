// Package conn connects to NATS, and sends requests that outlast a reconnect or the election of a leader.
package conn

import (
	"bytes"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects/internal/format"
)

// Conn is a process's two connections to NATS.
type Conn struct {
	// Requests and publishes go on Out. Subscriptions go on In, so that a flood of deliveries
	// never delays the reply to a write.
	Out, In     *nats.Conn
	JSOut, JSIn jetstream.JetStream
	Log         *slog.Logger

	// Unanswered is set when a request gets no reply. The storage guard clears it, looks for the cause,
	// and keeps NoRoom set while the server's disk takes no writes.
	Unanswered, NoRoom atomic.Bool

	// bulk has a place for each large message that is on its way.
	bulk chan struct{}

	mu          sync.Mutex
	onReconnect []func()
}

// Dial opens both connections. Unless an option says otherwise, they keep trying to reach NATS.
func Dial(cfg config.NATS, lease time.Duration, log *slog.Logger, options ...nats.Option) (*Conn, error) {
	c := &Conn{Log: log, bulk: make(chan struct{}, maxBulk)}
	var err error
	c.Out, c.JSOut, err = c.dial("sluice-out", cfg, lease, options)
	if err != nil {
		return nil, err
	}
	c.In, c.JSIn, err = c.dial("sluice-in", cfg, lease, options)
	if err != nil {
		c.Out.Close()
		return nil, err
	}
	return c, nil
}

func (c *Conn) dial(name string, cfg config.NATS, lease time.Duration, extra []nats.Option) (*nats.Conn, jetstream.JetStream, error) {
	complaints := rate.Sometimes{First: 3, Interval: time.Second} // a broken connection fails every write
	options := append(credentials(cfg),
		nats.Name(name),
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(250*time.Millisecond),
		// With a buffer, a write that was reported as failed could still be sent much later.
		nats.ReconnectBufSize(-1),
		// A frozen server must be noticed well within a lease.
		nats.PingInterval(min(lease/2, 5*time.Second)),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				c.Log.Warn("lost the connection to NATS", "connection", name, "error", err)
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) { c.reconnected(name) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			complaints.Do(func() { c.Log.Warn("NATS reported an error", "connection", name, "error", err) })
		}),
	)
	client, err := nats.Connect(cfg.URL, append(options, extra...)...)
	if err != nil {
		return nil, nil, fmt.Errorf("connect to NATS: %w", err)
	}
	js, err := jetstream.New(client)
	if err != nil {
		client.Close()
		return nil, nil, fmt.Errorf("open JetStream: %w", err)
	}
	return client, js, nil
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

// OnReconnect has fn called whenever a connection is back.
func (c *Conn) OnReconnect(fn func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onReconnect = append(c.onReconnect, fn)
}

func (c *Conn) reconnected(name string) {
	c.Log.Info("connected to NATS", "connection", name)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, fn := range c.onReconnect {
		go fn()
	}
}

var sendBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Send publishes a message on core NATS. The client copies it, so its buffer can be used again.
func (c *Conn) Send(subject, reply string, head any, body []byte) error {
	data := sendBuffers.Get().(*bytes.Buffer)
	defer sendBuffers.Put(data)
	data.Reset()
	format.EncodeTo(data, head, body)
	return c.Out.PublishMsg(&nats.Msg{Subject: subject, Reply: reply, Data: data.Bytes()})
}

// Listen subscribes, and returns once the server has the subscription.
func (c *Conn) Listen(subject, group string, handle nats.MsgHandler) (stop func(), err error) {
	sub, err := c.In.QueueSubscribe(subject, group, handle)
	if err != nil {
		return nil, fmt.Errorf("subscribe to %s: %w", subject, err)
	}
	// If this fails the connection is down, and the subscription is sent again with the next one.
	_ = c.In.FlushTimeout(TryTimeout)
	return func() { _ = sub.Unsubscribe() }, nil
}
