package jobs

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// A count of the queue may be countLife old when it admits a job, but only recountAfter old when it refuses one.
	countLife    = 500 * time.Millisecond
	recountAfter = 10 * time.Millisecond
)

// occupancy is the last count of the queue, plus what this process has added since.
type occupancy struct {
	mu        sync.Mutex
	countedAt time.Time
	total     int
	byTenant  map[string]int
	// adding counts, by tenant, the jobs that are admitted and not stored yet. A recount would miss them.
	adding map[string]int
	// homes are the lanes in use in the homes of pools' members.
	homes map[subjects.Lane]bool
}

// Enqueue puts a new job in the queue, unless the queue or its tenant's part of it is full.
// The job's body must have been through OffloadBody.
func (s *Service) Enqueue(ctx context.Context, job *subjects.Job) (uint64, error) {
	return s.ifRoom(ctx, job, s.bus.Enqueue)
}

func (s *Service) ifRoom(ctx context.Context, job *subjects.Job, publish func(context.Context, *subjects.Job) (uint64, error)) (uint64, error) {
	if err := s.checkRoom(ctx, job.Tenant, 1); err != nil {
		return 0, err
	}
	defer s.occupancy.added(job.Tenant)
	// Homes multiply a tenant's lanes by a pool's members, so they get only half of the consumers.
	admitted := s.occupancy.admitHome(job.Lane(), s.settings.Current().Jobs.MaxLanes/2)
	if !admitted {
		job.Branch = subjects.SharedBranch
	}
	return publish(ctx, job)
}

// checkRoom refuses if the queue, or the tenant's part of it, is full. Otherwise it reserves take places.
func (s *Service) checkRoom(ctx context.Context, tenant string, take int) error {
	o := &s.occupancy
	asked := time.Now()
	tenantCap := cmp.Or(s.Plans.Of(tenant).MaxQueued, s.settings.Current().Jobs.MaxQueuedPerTenant)
	o.mu.Lock()
	defer o.mu.Unlock()
	full := o.total >= s.settings.Current().Jobs.MaxQueued || o.byTenant[tenant] >= tenantCap
	if age := asked.Sub(o.countedAt); age > countLife || full && age > recountAfter {
		if waited := time.Since(asked); waited > countLife {
			return subjects.ErrUnavailable // the recount that held the lock was slow and failed
		}
		if err := o.recount(ctx, s.bus); err != nil {
			return err
		}
	}
	if o.total >= s.settings.Current().Jobs.MaxQueued {
		return api.QueueFull.Refuse("the queue holds jobs.max_queued jobs, %d; try again later", s.settings.Current().Jobs.MaxQueued)
	}
	if o.byTenant[tenant] >= tenantCap {
		return api.TenantQueueFull.Refuse("the tenant has as many jobs queued as it may, %d; try again later", tenantCap)
	}
	if take > 0 {
		o.total += take
		o.byTenant[tenant] += take
		o.adding[tenant] += take
	}
	return nil
}

func (o *occupancy) recount(ctx context.Context, bus *subjects.Bus) error {
	census, err := bus.Census(ctx)
	if err != nil {
		return err
	}
	if o.adding == nil {
		o.adding = map[string]int{}
	}
	o.countedAt, o.total, o.byTenant = time.Now(), census.Total, census.Places
	o.homes = map[subjects.Lane]bool{}
	for lane, count := range census.Lanes {
		o.byTenant[lane.Tenant] += count
		if _, home := lane.Owner(); home {
			o.homes[lane] = true
		}
	}
	for tenant, count := range o.adding {
		o.total += count
		o.byTenant[tenant] += count
	}
	return nil
}

// admitHome returns false for a home lane that would be one more than most.
func (o *occupancy) admitHome(lane subjects.Lane, most int) bool {
	if _, home := lane.Owner(); !home {
		return true
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.homes) < most {
		o.homes[lane] = true
	}
	return o.homes[lane]
}

func (o *occupancy) added(tenant string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.adding[tenant]--
	if o.adding[tenant] == 0 {
		delete(o.adding, tenant)
	}
}
