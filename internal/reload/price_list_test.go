package reload

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
)

func TestThePriceListIsReadDailyAndSoonerAfterAFailure(t *testing.T) {
	cfg := config.ForSimulated("http://127.0.0.1:1")
	cfg.DataDir, cfg.PriceList = t.TempDir(), filepath.Join(t.TempDir(), "prices.json")
	synctest.Test(t, func(t *testing.T) {
		write := func(perToken string) {
			if err := os.WriteFile(cfg.PriceList, fmt.Appendf(nil, `{"m": {"input_cost_per_token": %s}}`, perToken), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		write("1")
		options := Options{Settings: config.NewLive(cfg), Log: slog.New(slog.DiscardHandler), Registry: prometheus.NewRegistry()}
		list := New(options, api.Process{}).FollowPriceList(t.Context())
		for _, step := range []struct {
			written string
			wait    time.Duration
			usd     float64
			failed  bool
		}{
			{"2", 23 * time.Hour, 1, false},
			{"2", time.Hour, 2, false},
			{"broken", 24 * time.Hour, 2, true},
			{"3", time.Minute, 3, false},
		} {
			write(step.written)
			time.Sleep(step.wait)
			synctest.Wait()
			if usd, status := *cfg.Cost("simulated", "m", 1, 0, 0, 0), list.Status(); usd != step.usd || (status.Error != "") != step.failed {
				t.Errorf("%+v: a token costs %v, and the status is %+v", step, usd, status)
			}
		}
	})
}
