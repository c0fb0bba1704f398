package dispatch

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/pool"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/routing"
)

// member is a pool's member, and its present state for one tenant's jobs at one priority.
type member struct {
	config.Member
	dispatcher *dispatcher
	endpoint   subjects.Endpoint
	// down is set during an outage, even while a probe is due. open is false while it is paused or its endpoint is closed.
	paused, down, open bool
	// closedFor is how long its endpoint, its account or its quota takes no call.
	closedFor time.Duration
	// calls counts this worker's open calls to it, once leastBusyFirst has looked.
	calls int
}

// takes reports whether a call may go to the member now, if its quota has room.
func (m member) takes() bool { return !m.paused && m.closedFor == 0 }

// unavailable reports whether the member is paused or down, or will take no call within that time.
func (m member) unavailable(wait time.Duration) bool {
	return m.paused || m.down || m.closedFor > wait
}

func (m member) chosen() *subjects.Member {
	return &subjects.Member{Key: m.Key(), Target: subjects.Target{Provider: m.Provider, Model: m.endpoint.Model, Quota: m.dispatcher.quota}}
}

// lookUpMembers returns the configured members with their present state, for a lane's jobs with that model and tier.
func (g *Group) lookUpMembers(cfg *config.Config, configured []config.Member, lane subjects.Lane, model, tier string) []member {
	_, queued, _ := strings.Cut(lane.Quota, "/") // it is "*" where too many model names share a queue
	members := make([]member, len(configured))
	for i, c := range configured {
		d := g.dispatcher(cfg.QuotaName(c.Provider, c.ModelFor(queued)))
		endpoint := subjects.Endpoint{Provider: c.Provider, Model: c.ModelFor(model), Tier: tier}
		paused := g.node.Paused(lane) || g.node.Paused(subjects.Lane{Quota: d.quota, Priority: lane.Priority, Tenant: lane.Tenant})
		closedFor := g.health.ClosedFor(endpoint, lane.Tenant)
		members[i] = member{
			Member: c, dispatcher: d, endpoint: endpoint, paused: paused, open: !paused && closedFor == 0, down: d.isDown(endpoint, lane.Tenant),
			closedFor: max(closedFor, g.health.ClosedFor(d.account, lane.Tenant), d.limiter.ClosedFor()),
		}
	}
	return members
}

// laneMembers returns the members that serve a lane. Outside a pool, that is just its quota.
func (g *Group) laneMembers(cfg *config.Config, lane subjects.Lane) []member {
	name, model, _ := strings.Cut(lane.Quota, "/")
	if settings, isPool := cfg.PoolOf(name); isPool {
		fit := carrying(cfg, settings.Members, lane.Unfit())
		if len(fit) == 0 { // a reload has removed them, and the others must take the jobs to end them
			fit = settings.Members
		}
		return g.lookUpMembers(cfg, fit, lane, model, "")
	}
	d, endpoint := g.dispatcher(routing.QuotasServing(cfg, lane.Quota)[0]), lane.Endpoint()
	return []member{{dispatcher: d, endpoint: endpoint, down: d.isDown(endpoint, lane.Tenant)}}
}

// fitMembers returns the members that can carry a job, in the order that it prefers them: by its conversation or else
// in rotation, and overflow members last. It is empty unless the job is for a pool that this worker has.
func (g *Group) fitMembers(job *subjects.Job) []member {
	cfg := g.node.Config()
	return g.lookUpMembers(cfg, preferredMembers(cfg, job), job.Lane(), job.Listed().Model, job.ServiceTier())
}

func preferredMembers(cfg *config.Config, job *subjects.Job) []config.Member {
	target := job.Listed()
	settings, found := cfg.PoolOf(target.Provider)
	if !found {
		return nil
	}
	var ordered []config.Member
	if job.Conversation != 0 && settings.Affinity() > 0 {
		ordered = pool.Ranked(cfg, settings.Members, target.Model, job.Conversation)
	} else {
		ordered = rotated(settings.Members)
	}
	return carrying(cfg, ordered, target.Unfit)
}

func carrying(cfg *config.Config, members []config.Member, unfit subjects.Names) []config.Member {
	if unfit == "" {
		return members
	}
	return slices.DeleteFunc(slices.Clone(members), func(m config.Member) bool { return unfit.Has(cfg.Providers[m.Provider].Kind()) })
}

// leastBusyFirst orders members by this worker's open calls, with overflow members still last. So a member that is
// slow or hangs gets fewer calls.
func leastBusyFirst(members []member) {
	ordinary := members[:countOrdinary(members)]
	for i := range ordinary {
		ordinary[i].calls = ordinary[i].dispatcher.limiter.Open()
	}
	slices.SortStableFunc(ordinary, func(a, b member) int { return cmp.Compare(a.calls, b.calls) })
}

// countOrdinary counts the members before the first overflow member.
func countOrdinary[M interface{ Overflow() bool }](members []M) int {
	if first := slices.IndexFunc(members, M.Overflow); first >= 0 {
		return first
	}
	return len(members)
}

// rotated starts the ordinary members at a random one. A counter would fall in step with callers that take turns.
func rotated(members []config.Member) []config.Member {
	wait := func(m config.Member) time.Duration {
		if m.Overflow() {
			return *m.OverflowAfter
		}
		return -1
	}
	ordered := members
	if slices.ContainsFunc(members, config.Member.Overflow) {
		ordered = slices.SortedStableFunc(slices.Values(members), func(a, b config.Member) int { return cmp.Compare(wait(a), wait(b)) })
	}
	ordinary := countOrdinary(ordered)
	start := rand.N(ordinary)
	return slices.Concat(ordered[start:ordinary], ordered[:start], ordered[ordinary:])
}

// untried leaves out the members that have failed the job, unless no other is up to take it.
func untried(members []member, tried subjects.Names) []member {
	if tried == "" {
		return members
	}
	rest := slices.DeleteFunc(slices.Clone(members), func(m member) bool { return tried.Has(m.Key()) })
	if slices.ContainsFunc(rest, func(m member) bool { return m.takes() && !m.down }) {
		return rest
	}
	return members
}

// obstacleOf is nil if any member can run a tenant's jobs soon, or if they all are paused. A cool-down comes before
// an outage, since a job can wait it out.
func obstacleOf(members []member, tenant string) (worst lifecycle.Event) {
	for _, m := range members {
		if m.paused {
			continue
		}
		switch obstacle := m.dispatcher.obstacle(m.endpoint, tenant).(type) {
		case nil:
			return nil
		case lifecycle.Throttled:
			if shortest, throttled := worst.(lifecycle.Throttled); !throttled || obstacle.For < shortest.For {
				worst = obstacle
			}
		default:
			worst = cmp.Or(worst, obstacle)
		}
	}
	return worst
}

// OtherMembers says what the other members of its pool can do for a job that its own member has just failed or refused.
func (d *dispatcher) OtherMembers(job *subjects.Job) lifecycle.OtherMembers {
	members := d.group.fitMembers(job)
	leastBusyFirst(members)
	others := lifecycle.OtherMembers{Tried: job.Tried.With(job.Member.Key)}
	// A member that is down may be due for a probe, but a job that has failed once should not be the one to make it.
	for _, m := range members {
		if m.paused || m.down {
			continue
		}
		if !others.Up || m.closedFor < others.ClosedFor {
			others.Up, others.ClosedFor = true, m.closedFor
		}
		if others.Branch == "" && m.closedFor <= d.node.Config().Retry.FallbackAfter && !others.Tried.Has(m.Key()) {
			others.Branch = subjects.OwnBranch(m.Key())
		}
	}
	// Most jobs fail only once, and then go to whichever other member has room first. A branch for every set of
	// members that have failed a job would be too many.
	if others.Branch != "" && others.Tried == subjects.Names(job.Member.Key) {
		others.Branch = subjects.BranchAfter(job.Member.Key)
	}
	return others
}
