package jobs

import (
	"math/rand/v2"
	"slices"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/pool"
	"github.com/sluice-llm/sluice/subjects"
)

// place picks the branch of a pool's queue that a job joins. fit are the members that can carry the request.
func place(cfg *config.Config, target config.Target, fit []config.Member, conversation uint64) string {
	settings := cfg.Pools[target.Pool]
	hasHome := conversation != 0 && settings.Affinity() > 0
	if !hasHome && len(fit) == len(settings.Members) {
		return subjects.SharedBranch
	}
	if !hasHome {
		conversation = rand.Uint64()
	}
	// All members are ranked, since their weights depend on one another.
	ranked := pool.Ranked(cfg, settings.Members, target.Model, conversation)
	first := ranked[slices.IndexFunc(ranked, func(m config.Member) bool { return slices.Contains(fit, m) })]
	if len(fit) < len(settings.Members) {
		return subjects.OwnBranch(first.Key())
	}
	return subjects.HomeBranch(first.Key())
}
