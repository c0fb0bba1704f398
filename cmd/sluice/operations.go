package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

const healthCheckTimeout = 2 * time.Second

// operations serves /healthz, /readyz and /metrics, for every role.
type operations struct {
	http.ServeMux
	registry *prometheus.Registry
	// check is nil while the process is starting or stopping.
	check atomic.Pointer[func(context.Context) error]
}

func newOperations(log *slog.Logger) *operations {
	o := &operations{registry: prometheus.NewRegistry()}
	o.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	o.Handle("GET /metrics", promhttp.HandlerFor(o.registry, promhttp.HandlerOpts{}))
	o.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	o.HandleFunc("GET /readyz", o.ready)
	o.HandleFunc("/", refuseWithoutEdge)
	serveProfiles(log)
	return o
}

// refuseWithoutEdge answers in the edge's error format, so that a client that calls during a restart
// reads the code and tries again.
func refuseWithoutEdge(w http.ResponseWriter, r *http.Request) {
	shape, code := wire.Chat, api.NATSUnavailable
	if strings.HasPrefix(r.URL.Path, string(wire.Messages)) {
		shape = wire.Messages
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Retry-After", "1")
	w.WriteHeader(code.Status)
	_, _ = w.Write(wire.ErrorBody(shape, code.Status, code.Name, "this process is starting, or runs no edge", ""))
}

func (o *operations) setReady(check func(context.Context) error) { o.check.Store(&check) }

func (o *operations) ready(w http.ResponseWriter, _ *http.Request) {
	ctx, cancel := context.WithTimeout(context.Background(), healthCheckTimeout)
	defer cancel()
	check := o.check.Load()
	if check == nil || *check == nil {
		http.Error(w, "starting or stopping", http.StatusServiceUnavailable)
	} else if err := (*check)(ctx); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	} else {
		fmt.Fprintln(w, "ok")
	}
}

// serveEarly answers on the listener until stop is called, and leaves it open for the edge.
func (o *operations) serveEarly(listener net.Listener) (stop func()) {
	server := &http.Server{Handler: o, ReadHeaderTimeout: 10 * time.Second}
	server.SetKeepAlivesEnabled(false) // or a client would stay with it after the edge has taken over
	lent := lentListener{listener.(*net.TCPListener)}
	served := make(chan struct{})
	go func() {
		defer close(served)
		_ = server.Serve(lent) // it ends with stop
	}()
	// Only accepting stops. Shutdown would close, unanswered, a connection whose request is still on its way.
	return sync.OnceFunc(func() {
		_ = lent.SetDeadline(time.Unix(1, 0))
		<-served
		_ = lent.SetDeadline(time.Time{})
	})
}

// lentListener stays open for the next server. To the present one it looks closed once its deadline has passed.
type lentListener struct{ *net.TCPListener }

func (l lentListener) Accept() (net.Conn, error) {
	conn, err := l.TCPListener.Accept()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, net.ErrClosed
	}
	return conn, err
}

func (lentListener) Close() error { return nil }

// serveProfiles serves Go's profiles at the address in SLUICE_PPROF, if that is set.
func serveProfiles(log *slog.Logger) {
	address := os.Getenv("SLUICE_PPROF")
	if address == "" {
		runtime.MemProfileRate = 0 // nobody can read the samples
		return
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	server := &http.Server{Addr: address, Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { log.Warn("profiles are not served", "error", server.ListenAndServe()) }()
}
