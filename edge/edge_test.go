package edge

import (
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natstest"
	"github.com/sluice-llm/sluice/internal/metrics"
	"github.com/sluice-llm/sluice/internal/role"
	"github.com/sluice-llm/sluice/subjects"
)

// rig is what an edge needs to run in the test's own process, with no worker.
type rig struct {
	role.Env
	t          *testing.T
	natsURL    string
	listener   net.Listener
	operations http.Handler
}

func newRig(t *testing.T) *rig {
	cfg := config.Default()
	cfg.Providers = map[string]config.Provider{"main": {API: "openai"}}
	cfg.Models = map[string][]config.Target{"m": {{Provider: "main"}}}
	address, registry := testbed.FreeAddress(t), prometheus.NewRegistry()
	r := &rig{t: t, natsURL: "nats://" + address, operations: promhttp.HandlerFor(registry, promhttp.HandlerOpts{})}
	r.Env = role.Env{
		Settings: config.NewLive(cfg), Log: slog.New(slog.DiscardHandler), Metrics: metrics.New(registry, cfg),
		Bus:       natstest.Bus(t, func(c *config.Config) { c.NATS.Listen = address }),
		Processes: new(subjects.Processes),
	}
	var err error
	r.Jobs, err = jobs.NewService(t.Context(), r.Settings, r.Bus, r.Log, r.Metrics)
	testbed.Check(t, "make the job service", err)
	r.listener, err = net.Listen("tcp", "127.0.0.1:0")
	testbed.Check(t, "listen", err)
	return r
}

func (r *rig) start() *testbed.Client {
	e, err := Start(r.Env, r.listener, r.operations, nil)
	testbed.Check(r.t, "start the edge", err)
	r.t.Cleanup(func() { e.Stop(r.t.Context()) })
	return testbed.NewClient(r.t, "http://"+r.listener.Addr().String())
}

func (r *rig) reload(change func(*config.Config)) {
	next := *r.Settings.Current()
	change(&next)
	testbed.Check(r.t, "reload", r.Settings.Swap(&next))
}

func TestStartCanBeTriedAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	// Without this bucket, Start fails after it has set up the keys and the waiters.
	js := testbed.JetStream(t, r.natsURL)
	quotas, err := js.Stream(t.Context(), "KV_SLUICE_QUOTAS")
	testbed.Check(t, "find the bucket", err)
	bucket := quotas.CachedInfo().Config
	testbed.Check(t, "delete the bucket", js.DeleteStream(t.Context(), bucket.Name))
	_, err = Start(r.Env, r.listener, r.operations, nil)
	if err == nil || !strings.Contains(err.Error(), "SLUICE_QUOTAS") {
		t.Fatalf("Start without the bucket returned %v", err)
	}
	_, err = js.CreateStream(t.Context(), bucket)
	testbed.Check(t, "restore the bucket", err)

	client := r.start()
	client.Begin(http.MethodGet, "/v1/events", nil)
	testbed.Eventually(t, "the gauge counts the second edge's waiter", func() bool { return client.Metrics().Sum("sluice_waiters") == 1 })
}

func TestKeysAndOriginsFollowAReload(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	client := r.start()
	const origin = "https://app.example"
	page := client.With("Origin", origin)
	page.Get("/v1/models").Want(http.StatusForbidden)

	r.reload(func(c *config.Config) { c.CORS.Origins = []string{origin} })
	page.Get("/v1/models").Want(http.StatusOK)

	r.reload(func(c *config.Config) { c.AdminKey = "first" })
	client.Get("/v1/models").Want(http.StatusUnauthorized)
	made := testbed.Decode[api.Key](client.Key("first").Post("/v1/keys", api.Key{Tenant: "acme"}), http.StatusCreated)

	r.reload(func(c *config.Config) { c.AdminKey = "second" })
	client.Key("first").Get("/v1/models").Want(http.StatusUnauthorized)
	client.Key("second").Get("/v1/models").Want(http.StatusOK)
	client.Key(made.Secret).Get("/v1/models").Want(http.StatusOK)
}

func TestModelsAndLimitsFollowAReload(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	client := r.start()
	large := api.Submission{URL: testbed.ChatPath, Body: client.Model("m").ChatBody(strings.Repeat("a", 100<<10))}
	client.SubmitJob(large)
	client.Begin(http.MethodGet, "/v1/events", nil)
	testbed.Eventually(t, "one request waits", func() bool { return client.Metrics().Sum("sluice_waiters") == 1 })

	r.reload(func(c *config.Config) {
		c.Models = map[string][]config.Target{"renamed": {{Provider: "main"}}}
		c.Jobs.MaxBody, c.Jobs.MaxWaiters = 1<<10, 1
	})
	if listed := client.Get("/v1/models").Get("data.#.id").Raw; listed != `["renamed"]` {
		t.Errorf("the models are %s", listed)
	}
	client.Post("/v1/jobs", large).Want(http.StatusRequestEntityTooLarge)
	client.Get("/v1/events").Want(http.StatusTooManyRequests)

	r.reload(func(c *config.Config) { c.Timeouts.Silence = time.Nanosecond })
	if _, err := client.Try(t.Context(), http.MethodGet, "/v1/models", nil); err == nil {
		t.Error("a reply was written after its write timeout")
	}
}
