package limiter

import (
	"sync"

	"github.com/sluice-llm/sluice/internal/config"
)

// Capacity counts a worker's open permits, of all quotas, against worker.max_calls.
//
// One user may take all of it, and a running call is never interrupted. So when it is full, a user who has less than
// a fair share may go over it by up to a quarter, and those who have more get nothing until it is below the limit again.
// Priorities share it by weight, a priority's tenants equally, and a tenant's quotas equally.
type Capacity struct {
	settings *config.Live
	freed    func()

	mu   sync.Mutex
	used int
	// refused is set if someone has been refused since the last release.
	refused bool
	// These hold only those who have a permit open.
	users      map[User]int
	tenants    map[User]tenantUse
	priorities map[config.Priority]int
}

// User is a tenant at one priority and one quota.
type User struct {
	Priority      config.Priority
	Tenant, Quota string
}

// tenantUse counts a tenant's permits at one priority, and the quotas that they are of.
type tenantUse struct{ permits, quotas int }

func (u User) atAnyQuota() User { return User{Priority: u.Priority, Tenant: u.Tenant} }

// NewCapacity returns a Capacity that calls freed when there may be room again after a refusal.
func NewCapacity(settings *config.Live, freed func()) *Capacity {
	return &Capacity{settings: settings, freed: freed, users: map[User]int{}, tenants: map[User]tenantUse{}, priorities: map[config.Priority]int{}}
}

// Used counts the open permits.
func (c *Capacity) Used() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.used
}

// Limit is worker.max_calls.
func (c *Capacity) Limit() int { return c.settings.Current().Worker.MaxCalls }

// Allows reports whether a user could have a permit now. If spare is set, the user would get that one.
func (c *Capacity) Allows(user User, spare *Permit) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if spare == nil {
		return c.allows(user, c.used)
	}
	return user == spare.user || c.allows(user, c.used-1)
}

func (c *Capacity) allows(user User, used int) bool {
	limit := c.Limit()
	allowed := used < limit || used < limit+c.overdraft(user, limit)
	c.refused = c.refused || !allowed
	return allowed
}

// overdraft is how far a user may take the count past the limit.
func (c *Capacity) overdraft(user User, limit int) int {
	weights := user.Priority.Weight
	for priority := range c.priorities {
		if priority != user.Priority {
			weights += priority.Weight
		}
	}
	tenant, tenants := c.tenants[user.atAnyQuota()], c.priorities[user.Priority]
	if tenant.permits == 0 {
		tenants++
	}
	if c.users[user] == 0 {
		tenant.quotas++
	}
	share, most := float64(limit)*user.Priority.Weight/weights/float64(tenants), max(1, limit/4)
	switch {
	case c.users[user] >= max(1, int(share)/tenant.quotas):
		return 0
	case tenant.permits >= max(1, int(share)):
		return most / 2 // a tenant with many quotas must leave some for the other tenants
	default:
		return most
	}
}

func (c *Capacity) take(user User) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	allowed := c.allows(user, c.used)
	if allowed {
		c.add(user, 1)
	}
	return allowed
}

func (c *Capacity) move(from, to User) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(from, -1)
	c.add(to, 1)
}

func (c *Capacity) release(user User) {
	c.mu.Lock()
	c.add(user, -1)
	awaited := c.refused
	c.refused = false
	c.mu.Unlock()
	if awaited {
		c.freed()
	}
}

// add changes a user's count by one, up or down.
func (c *Capacity) add(user User, change int) {
	c.used += change
	key := user.atAnyQuota()
	tenant := c.tenants[key]
	tenant.permits += change
	tenant.quotas += addTo(c.users, user, change)
	if tenant.permits == 0 {
		delete(c.tenants, key)
	} else {
		c.tenants[key] = tenant
	}
	if tenant.permits == 0 || tenant.permits == change {
		addTo(c.priorities, user.Priority, change)
	}
}

// addTo keeps no count of zero, and returns by how much the number of keys has changed.
func addTo[K comparable](counts map[K]int, key K, change int) int {
	keys := len(counts)
	counts[key] += change
	if counts[key] == 0 {
		delete(counts, key)
	}
	return len(counts) - keys
}
