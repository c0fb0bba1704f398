package jobs

import (
	"slices"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/pool"
	"github.com/sluice-llm/sluice/subjects"
)

// place picks the branch of a pool's queue that a job joins. fit are the members that can carry the request.
func place(cfg *config.Config, target config.Target, fit []config.Member, conversation uint64) string {
	settings := cfg.Pools[target.Pool]
	if conversation == 0 || settings.Affinity() == 0 {
		return subjects.SharedBranch
	}
	// All members are ranked, since their weights depend on one another.
	for _, member := range pool.Ranked(cfg, settings.Members, target.Model, conversation) {
		if slices.Contains(fit, member) && !member.Overflow() {
			return subjects.HomeBranch(member.Key())
		}
	}
	return subjects.SharedBranch
}
