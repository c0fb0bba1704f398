package limiter

import (
	"sync"

	"github.com/sluice-llm/sluice/internal/config"
)

// Capacity counts a worker's open permits, of all quotas, against worker.max_calls.
type Capacity struct {
	settings *config.Live
	freed    func()

	mu   sync.Mutex
	used int
	// refused is set if someone has found it full since the last release.
	refused bool
}

// NewCapacity returns a Capacity that calls freed when there is room again after a refusal.
func NewCapacity(settings *config.Live, freed func()) *Capacity {
	return &Capacity{settings: settings, freed: freed}
}

// Used counts the open permits.
func (c *Capacity) Used() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.used
}

// Limit is worker.max_calls.
func (c *Capacity) Limit() int { return c.settings.Current().Worker.MaxCalls }

func (c *Capacity) take() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.used >= c.Limit() {
		c.refused = true
		return false
	}
	c.used++
	return true
}

func (c *Capacity) release() {
	c.mu.Lock()
	c.used--
	awaited := c.refused
	c.refused = false
	c.mu.Unlock()
	if awaited {
		c.freed()
	}
}
