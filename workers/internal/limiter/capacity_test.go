package limiter

import (
	"strconv"
	"testing"

	"github.com/sluice-llm/sluice/internal/config"
)

var (
	urgent = config.Priority{Name: "urgent", Weight: 64}
	low    = config.Priority{Name: "low", Weight: 1}
)

func capacityOf(limit int) *Capacity {
	cfg := config.Default()
	cfg.Worker.MaxCalls = limit
	return NewCapacity(config.NewLive(cfg), func() {})
}

// fill takes permits until the user is refused, and counts them.
func fill(c *Capacity, user User) (taken int) {
	for c.take(user) {
		taken++
	}
	return taken
}

func TestALoneUserTakesAllOfMaxCallsAndOthersStillGetIn(t *testing.T) {
	hog := User{low, "a", "slow"}
	for name, other := range map[string]User{
		"priority": {urgent, "a", "slow"},
		"tenant":   {low, "b", "slow"},
	} {
		c := capacityOf(32)
		if first, second := fill(c, hog), fill(c, other); first != 32 || second != 8 {
			t.Errorf("one user took %d of 32, and another %s %d", first, name, second)
		}
	}
}

func TestFreedCallsGoToThoseBelowTheirShare(t *testing.T) {
	c, hog, other := capacityOf(32), User{low, "a", "main"}, User{low, "b", "main"}
	fill(c, hog)
	for range 100 {
		fill(c, other)
		c.release(hog)
		fill(c, hog)
	}
	if c.users[hog] != 16 || c.users[other] != 16 {
		t.Errorf("they have %d and %d of 32", c.users[hog], c.users[other])
	}
}

func TestATenantWithManyQuotasLeavesRoomForAnother(t *testing.T) {
	c := capacityOf(32)
	for quota := range 100 {
		fill(c, User{low, "greedy", strconv.Itoa(quota)})
	}
	if used, quiet := c.Used(), fill(c, User{low, "quiet", "0"}); used != 36 || quiet != 4 {
		t.Errorf("the greedy tenant has %d, and the quiet one got %d", used, quiet)
	}
	for user, count := range c.users {
		for range count {
			c.release(user)
		}
	}
	if c.Used()+len(c.users)+len(c.tenants)+len(c.priorities) != 0 {
		t.Errorf("an idle Capacity holds %+v", c)
	}
}
