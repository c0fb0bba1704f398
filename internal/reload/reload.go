// Package reload puts a changed configuration file in force while a process runs, and tells the other
// processes which configuration this one has.
package reload

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

// maxErrorBytes bounds the error in a report, which is sent every second. The log has all of it.
const maxErrorBytes = 2000

// Options say what a Reloader reads, and what it changes.
type Options struct {
	// Source has no Path for a process that was started without a file.
	Source config.Source
	// Text is the file as the process read it at its start, and Digest is that of its settings.
	Text   []byte
	Digest string
	// Watch reloads whenever the file's content changes.
	Watch bool

	Settings *config.Live
	Log      *slog.Logger
	Registry prometheus.Registerer
}

// Reloader reloads one process's configuration.
type Reloader struct {
	options Options
	metrics reloadMetrics
	watcher watcher

	// report is the last one that was announced.
	report   subjects.Process
	announce func(subjects.Process)
}

// New returns a Reloader for the process that self describes.
func New(options Options, self api.Process) *Reloader {
	self.Config = api.ProcessConfig{Digest: options.Digest, LoadedAt: time.Now().UTC()}
	cfg, first := options.Settings.Current(), content{text: string(options.Text)}
	return &Reloader{
		options: options, metrics: newMetrics(options.Registry), watcher: watcher{tried: first, previous: first},
		report:   subjects.Process{Process: self, Providers: providersOf(cfg), Routes: cfg.RoutesDigest()},
		announce: func(subjects.Process) {},
	}
}

// AnnounceWith passes the process's report to announce, now and whenever it changes. Call it before
// the roles start.
func (r *Reloader) AnnounceWith(ctx context.Context, announce func(subjects.Process)) {
	r.announce = announce
	announce(r.report)
	// A worker fails a job whose provider no process names. During a swap this process may queue jobs for
	// the old providers and the new, so it names both first.
	r.options.Settings.BeforeChange(ctx, func(next *config.Config) {
		r.report.Providers, r.report.Routes = providersOf(r.options.Settings.Current(), next), next.RoutesDigest()
		r.report.Config.LoadedAt = time.Now().UTC()
		announce(r.report)
	})
}

// reload puts the file's content in force, or changes nothing and reports why.
func (r *Reloader) reload(file content) {
	r.watcher.tried = file
	log := r.options.Log.With("file", r.options.Source.Path)
	previous := r.options.Settings.Current()
	loaded, err := r.apply(file)
	if err != nil {
		r.report.Config.Error, r.report.Config.FailedAt = shorten(err.Error()), time.Now().UTC()
		r.announce(r.report)
		r.metrics.failed()
		log.Error("the configuration was not reloaded, and the running one stays", "error", err)
		return
	}
	r.report.Providers = providersOf(loaded.Config)
	r.report.Config = api.ProcessConfig{Digest: loaded.Digest, LoadedAt: time.Now().UTC(), NeedsRestart: loaded.NeedsRestart}
	r.announce(r.report)
	r.metrics.succeeded(len(loaded.NeedsRestart))
	log.Info("reloaded the configuration", "digest", loaded.Digest)
	if hasKeys(previous) && !hasKeys(loaded.Config) {
		log.Warn("the file no longer has keys or an admin_key, so the edge may now be open to every local caller")
	}
	if len(loaded.NeedsRestart) > 0 {
		log.Warn("these settings keep their running values until a restart", "settings", strings.Join(loaded.NeedsRestart, ","))
	}
}

func (r *Reloader) apply(file content) (config.Loaded, error) {
	if file.err != nil {
		return config.Loaded{}, file.err
	}
	loaded, err := r.options.Source.Parse([]byte(file.text), r.options.Settings.Current())
	if err != nil {
		return loaded, err
	}
	return loaded, r.options.Settings.Swap(loaded.Config)
}

func hasKeys(cfg *config.Config) bool { return len(cfg.Keys) > 0 || cfg.AdminKey != "" }

func providersOf(configs ...*config.Config) []string {
	var names []string
	for _, cfg := range configs {
		names = append(names, cfg.TargetNames()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func shorten(message string) string {
	if len(message) <= maxErrorBytes {
		return message
	}
	return strings.ToValidUTF8(message[:maxErrorBytes], "") + "... (the log has the rest)"
}
