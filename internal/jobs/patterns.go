package jobs

import (
	"maps"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
)

const (
	maxPatternQuotas = 128
	// PatternQuotaIdle is how long the quota of a model that matched a pattern is kept after its last job.
	PatternQuotaIdle = 10 * time.Minute
)

// OverflowQuota names the quota that a provider's further models share once maxPatternQuotas is reached.
func OverflowQuota(provider string) string { return provider + "/*" }

// patternQuotas limits how many quotas callers can create by sending new model names that match a pattern.
type patternQuotas struct {
	mu       sync.Mutex
	lastUsed map[string]time.Time
}

func (s *Service) quota(cfg *config.Config, provider, model string) string {
	name, fixed := cfg.Quota(provider, model)
	if fixed {
		return name
	}
	admitted := s.patternQuotas.admit(name, time.Now())
	if admitted {
		return name
	}
	return OverflowQuota(provider)
}

func (p *patternQuotas) admit(name string, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, known := p.lastUsed[name]; !known && len(p.lastUsed) >= maxPatternQuotas {
		maps.DeleteFunc(p.lastUsed, func(_ string, used time.Time) bool { return now.Sub(used) > PatternQuotaIdle })
		if len(p.lastUsed) >= maxPatternQuotas {
			return false
		}
	}
	if p.lastUsed == nil {
		p.lastUsed = map[string]time.Time{}
	}
	p.lastUsed[name] = now
	return true
}
