package kept

import (
	"hash/maphash"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice-llm/sluice/subjects"
)

// admittedLife is long enough for a caller to ask for the job that it has just submitted.
const admittedLife = time.Second

var admittedSeed = maphash.MakeSeed()

// admitted remembers the jobs that this edge has just admitted, so that a wait for one need not read its record,
// prompt and all. A job can push out another.
type admitted struct {
	slots [1024]atomic.Pointer[subjects.Label]
}

func (a *admitted) slot(id string) *atomic.Pointer[subjects.Label] {
	return &a.slots[maphash.String(admittedSeed, id)%uint64(len(a.slots))]
}

func (a *admitted) add(job *subjects.Label) {
	a.slot(job.ID).Store(&subjects.Label{ID: job.ID, Tenant: strings.Clone(job.Tenant), CreatedAt: job.CreatedAt})
}

// find returns a job's id and tenant if retention cannot have removed it yet, or else nil. An empty tenant matches any.
func (a *admitted) find(id, tenant string, retention time.Duration) *subjects.Label {
	job := a.slot(id).Load()
	if job == nil || job.ID != id || tenant != "" && tenant != job.Tenant || time.Since(job.CreatedAt) >= min(admittedLife, retention) {
		return nil
	}
	return job
}
