package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

// maxWaits bounds the reasons that one quota or pool lists. Each of a thousand pauses could have its own.
const maxWaits = 8

// cause is a reason to wait. The zero cause is none.
type cause struct {
	reason  api.WaitReason
	message string
}

func because(reason api.WaitReason, format string, args ...any) cause {
	return cause{reason, fmt.Sprintf(format, args...)}
}

// explainer finds out why jobs wait. It asks what a dispatcher asks, in the same order.
type explainer struct {
	*snapshot
	cfg    *config.Config
	status *api.Status
	// limited remembers limitOf, which is the same for all tenants.
	limited map[subjects.Lane]cause
}

// explainWaits gives each quota and pool of the status the reasons for its depth, and says which tenants are held back
// by their own limits, or soon will be.
func (s *snapshot) explainWaits(cfg *config.Config, status *api.Status) {
	status.Tenants, status.OwnLimitWaiting = s.tenants()
	status.Notes = append(status.Notes, s.tenantNotes(status.Processes)...)
	e := explainer{snapshot: s, cfg: cfg, status: status, limited: map[subjects.Lane]cause{}}
	counts := map[string]map[cause]int{}
	for lane, jobs := range s.waiting {
		name := lane.Quota
		if _, isPool := cfg.PoolOf(subjects.ProviderOf(name)); isPool {
			name = subjects.ProviderOf(name)
		}
		if counts[name] == nil {
			counts[name] = map[cause]int{}
		}
		why := e.explain(lane)
		if !slices.Contains([]api.WaitReason{api.WaitNoWorker, api.WaitPaused, api.WaitDown, api.WaitCooldown}, why.reason) {
			delayed := min(jobs, s.delayed[lane])
			counts[name][because(api.WaitRetry, "is waiting to try them again")] += delayed
			jobs -= delayed
		}
		counts[name][why] += jobs
	}
	for i, quota := range status.Quotas {
		status.Quotas[i].Waits = listWaits(counts[quota.Name])
	}
	for i, pool := range status.Pools {
		status.Pools[i].Waits = listWaits(counts[config.Target{Pool: pool.Name}.Name()])
	}
}

func listWaits(counts map[cause]int) (waits []api.Wait) {
	for why, jobs := range counts {
		if jobs > 0 {
			waits = append(waits, api.Wait{Jobs: jobs, Reason: why.reason, Message: why.message})
		}
	}
	slices.SortFunc(waits, func(a, b api.Wait) int { return cmp.Or(b.Jobs-a.Jobs, strings.Compare(a.Message, b.Message)) })
	if len(waits) <= maxWaits {
		return waits
	}
	rest := api.Wait{Reason: api.WaitOther, Message: fmt.Sprintf("has %d more reasons", len(waits)-maxWaits+1)}
	for _, wait := range waits[maxWaits-1:] {
		rest.Jobs += wait.Jobs
	}
	return append(waits[:maxWaits-1], rest)
}

func (e *explainer) explain(lane subjects.Lane) cause {
	if len(e.workers) == 0 {
		return because(api.WaitNoWorker, "has no worker")
	}
	if pause, paused := e.controls.PauseOf(lane); paused {
		return describePause(pause)
	}
	var why cause
	if pool, isPool := e.cfg.PoolOf(subjects.ProviderOf(lane.Quota)); isPool {
		why = e.inPool(pool, lane)
	} else {
		why = e.atQuota(lane.Quota, lane.Endpoint(), lane)
	}
	if why.reason != api.WaitDown && why.reason != api.WaitCooldown {
		why = cmp.Or(e.ownLimit(lane.Tenant), why)
	}
	return cmp.Or(why, e.fullWorkers(), cause{api.WaitTurn, "is about to start them"})
}

func describePause(pause api.Pause) cause {
	var scope []string
	if pause.Priority != "" {
		scope = append(scope, "priority "+pause.Priority)
	}
	if pause.Tenant != "" {
		scope = append(scope, "tenant “"+pause.Tenant+"”")
	}
	if len(scope) == 0 {
		return because(api.WaitPaused, "is paused")
	}
	return because(api.WaitPaused, "is paused for %s", strings.Join(scope, " and "))
}

// atQuota is what keeps a quota from starting a lane's jobs at an endpoint.
func (e *explainer) atQuota(quota string, endpoint subjects.Endpoint, lane subjects.Lane) cause {
	if e.controls.HealthOf(endpoint.Account()).State(e.now) == subjects.Down {
		return because(api.WaitDown, "is down")
	}
	health := e.controls.HealthOf(endpoint)
	if health.State(e.now) == subjects.Down && (health.Tenant == "" || health.Tenant == lane.Tenant) {
		return because(api.WaitDown, "is down for %s", endpoint.Model)
	}
	if until := e.opens(quota, endpoint); until.After(e.now) {
		return because(api.WaitCooldown, "was asked by its provider to wait, for another %s", roughly(until.Sub(e.now)))
	}
	key := subjects.Lane{Quota: quota, Priority: lane.Priority}
	why, known := e.limited[key]
	if !known {
		why = e.limitOf(e.cfg, quota, e.cfg.RunsAt(lane.Priority))
		e.limited[key] = why
	}
	return why
}

// inPool names what keeps the members from a lane's jobs, unless one of them could start them.
func (e *explainer) inPool(pool config.Pool, lane subjects.Lane) cause {
	takers := e.takers(pool, lane)
	if len(takers) == 0 {
		return because(api.WaitDown, "has only members that are down or paused")
	}
	awaited, obstacles, reasons := e.awaitedQuotas(e.cfg, pool, lane), map[string]bool{}, map[api.WaitReason]bool{}
	otherHasRoom := false
	for _, member := range takers {
		quota := quotaOf(e.cfg, member, lane)
		why := e.atQuota(quota, subjects.Endpoint{Provider: member.Provider, Model: member.ModelFor(queuedModel(lane))}, lane)
		switch {
		case !slices.Contains(awaited, quota):
			otherHasRoom = otherHasRoom || why == cause{} && !member.Overflow()
		case why == cause{}:
			return cause{}
		default:
			obstacles[quota+" "+why.message], reasons[why.reason] = true, true
		}
	}
	details := strings.Join(slices.Sorted(maps.Keys(obstacles)), "; ")
	_, isHome := lane.Owner()
	switch {
	case len(obstacles) == 0:
		return cause{}
	case isHome && otherHasRoom:
		return because(api.WaitAffinity, "keeps conversations on their own member for up to %s: %s", pool.Affinity(), details)
	case len(reasons) == 1 && reasons[api.WaitCooldown]:
		return because(api.WaitCooldown, "was asked by its members to wait: %s", details)
	case len(reasons) == 1 && reasons[api.WaitShare]:
		return because(api.WaitShare, "is at its members' limits: %s", details)
	default:
		return because(api.WaitLimit, "is at its members' limits: %s", details)
	}
}

func (e *explainer) fullWorkers() cause {
	if !slices.ContainsFunc(e.workers, func(worker subjects.Heartbeat) bool { return !worker.Full }) {
		return because(api.WaitWorkers, "has no worker with room under worker.max_calls")
	}
	for _, process := range e.status.Processes {
		if process.Memory.Waiting > 0 && slices.Contains(process.Roles, "worker") {
			return because(api.WaitWorkers, "has no worker with room under memory.max_bodies")
		}
	}
	return cause{}
}

func roughly(d time.Duration) time.Duration { return max(d.Round(time.Second), time.Second) }
