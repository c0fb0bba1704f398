package reload

import (
	"context"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/prices"
)

const (
	priceListLife  = 24 * time.Hour
	priceListRetry = time.Minute
	// A start and a reload wait this long for the list, and then go on while it is read. A reload waits less, since
	// the last list stays in force, and the file may revoke a key.
	startWait, reloadWait = 10 * time.Second, 2 * time.Second
	// savedPriceList, in data_dir, is the last list that could be read, for a start at which it cannot.
	savedPriceList = "price-list.json"
)

// PriceList keeps one process's price list up to date.
type PriceList struct {
	file, saved string
	latest      *prices.Latest
	log         *slog.Logger

	mu     sync.Mutex
	status api.PriceList
	// stop ends the reads for the previous configuration.
	stop context.CancelFunc
}

// FollowPriceList reads the configuration's price list now, daily and at each reload, until ctx ends.
func (r *Reloader) FollowPriceList(ctx context.Context) *PriceList {
	cfg := r.options.Settings.Current()
	p := &PriceList{
		file: r.options.Source.Path, saved: filepath.Join(cfg.DataDir, savedPriceList), latest: cfg.ListedPrices,
		log: r.options.Log, stop: func() {},
	}
	p.registerMetrics(r.options.Registry)
	p.follow(ctx, cfg, startWait)
	p.fallBackOnSaved(ctx)
	r.options.Settings.BeforeChange(ctx, func(next *config.Config) { p.follow(ctx, next, reloadWait) })
	return p
}

// Status says which list is in force. It is zero without a price_list.
func (p *PriceList) Status() api.PriceList {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.status
}

// follow starts the reads for a configuration, and waits a while for the first.
func (p *PriceList) follow(ctx context.Context, cfg *config.Config, patience time.Duration) {
	p.mu.Lock()
	p.stop()
	ctx, p.stop = context.WithCancel(ctx)
	if cfg.PriceList == "" {
		p.status = api.PriceList{}
		p.latest.Set(nil)
		p.mu.Unlock()
		return
	}
	p.status.Location = prices.Shown(cfg.PriceList)
	p.mu.Unlock()

	first, cancel := context.WithTimeout(ctx, patience)
	go func() {
		for ctx.Err() == nil {
			pause := p.read(ctx, cfg.PriceListAt(p.file))
			cancel()
			select {
			case <-ctx.Done():
			case <-time.After(pause):
			}
		}
	}()
	<-first.Done()
	cancel()
}

// read puts the list in force if it can be read, and returns how long until the next read.
func (p *PriceList) read(ctx context.Context, location string) time.Duration {
	draft := newDraft(p.saved)
	defer draft.discard()
	list, err := prices.Read(ctx, location, draft)
	p.mu.Lock()
	defer p.mu.Unlock()
	switch now := time.Now().UTC(); {
	case ctx.Err() != nil: // another configuration's list may be in force already
		return 0
	case err != nil:
		if p.status.Error == "" {
			p.log.Warn("the price list cannot be read, and the last one stays in force", "price_list", p.status.Location, "error", err)
		}
		p.status.Error, p.status.FailedAt = shorten(err.Error()), now
		return priceListRetry
	default:
		p.latest.Set(list)
		p.status = api.PriceList{Location: p.status.Location, Models: len(list), ReadAt: now}
		p.log.Info("read the price list", "price_list", p.status.Location, "models", len(list))
		if err := draft.keepAs(p.saved); err != nil {
			p.log.Info("the price list cannot be saved in data_dir, so a restart needs its source", "error", err)
		}
		return priceListLife
	}
}

// fallBackOnSaved puts the list of an earlier run in force, if this run has none yet.
func (p *PriceList) fallBackOnSaved(ctx context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	info, err := os.Stat(p.saved)
	if err != nil || p.status.Location == "" || p.status.Models > 0 {
		return
	}
	if list, err := prices.Read(ctx, p.saved, io.Discard); err == nil {
		p.latest.Set(list)
		p.status.Models, p.status.ReadAt = len(list), info.ModTime().UTC()
	}
}

func (p *PriceList) registerMetrics(registry prometheus.Registerer) {
	gauge := func(name, help string, value func(api.PriceList) float64) {
		promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return value(p.Status()) })
	}
	gauge("sluice_price_list_models", "Models in the price list in force.", func(s api.PriceList) float64 { return float64(s.Models) })
	gauge("sluice_price_list_failed", "1 if the last read of the price list failed.", func(s api.PriceList) float64 {
		return float64(min(len(s.Error), 1))
	})
}

// draft is a copy of a list that is being read. A failure to write it must not stop the read, so keepAs reports it.
type draft struct {
	file *os.File
	err  error
}

func newDraft(beside string) *draft {
	d, folder := new(draft), filepath.Dir(beside)
	d.err = os.MkdirAll(folder, 0o700)
	if d.err == nil {
		d.file, d.err = os.CreateTemp(folder, filepath.Base(beside)+".*")
	}
	return d
}

func (d *draft) Write(text []byte) (int, error) {
	if d.err == nil {
		_, d.err = d.file.Write(text)
	}
	return len(text), nil
}

func (d *draft) keepAs(path string) error {
	if d.err == nil {
		d.err = d.file.Close()
	}
	if d.err == nil {
		d.err = os.Rename(d.file.Name(), path)
	}
	return d.err
}

func (d *draft) discard() {
	if d.file != nil {
		_ = d.file.Close()
		_ = os.Remove(d.file.Name()) // it is gone already if it was kept
	}
}
