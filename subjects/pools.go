package subjects

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/internal/config"
)

// A pool's queue is named "@pool/model", and all its lanes are in branches. Any member takes from the shared one. A
// member's home holds its conversations, and its own branch the jobs that not every member may take.
const (
	SharedBranch = "shared"
	homePrefix   = "home/"
	ownPrefix    = "own/"
)

// HomeBranch names the branch for a member's conversations.
func HomeBranch(member string) string { return homePrefix + member }

// OwnBranch names the branch for jobs that are to run on that member.
func OwnBranch(member string) string { return ownPrefix + member }

// InPool reports whether the lane is in a pool's queue.
func (l Lane) InPool() bool {
	_, isPool := config.PoolName(l.Quota)
	return isPool
}

// Owner returns the key of the member whose branch of a pool's queue the lane is in, if any, and whether that
// is the member's home.
func (l Lane) Owner() (member string, home bool) {
	member, home = strings.CutPrefix(l.Branch, homePrefix)
	if home {
		return member, true
	}
	member, own := strings.CutPrefix(l.Branch, ownPrefix)
	if !own {
		return "", false
	}
	return member, false
}

// CountInBranches is CountBehind for all the branches beside a lane together.
func (b *Bus) CountInBranches(ctx context.Context, lane Lane, seq uint64) (int, error) {
	lane.Branch = ""
	return b.queue.CountAfter(ctx, lane.subject()+".*", seq)
}

// IsPool reports whether the target is a pool, and not one of its members.
func (t Target) IsPool() bool {
	_, isPool := config.PoolName(t.Provider)
	return isPool
}

// Pool is the name of the pool that the job has come to, with its "@", or else empty.
func (j *Job) Pool() string {
	if target := j.Listed(); target.IsPool() {
		return target.Provider
	}
	return ""
}

// Member is the member of a pool that a job's call goes to.
type Member struct {
	Target
	Key string `json:"key"`
}

// Names is a small set of names. It is one text, so that the structs that hold it can be compared.
type Names string

// With returns the set with one more name.
func (n Names) With(name string) Names {
	switch {
	case n.Has(name):
		return n
	case n == "":
		return Names(name)
	default:
		return n + "\n" + Names(name)
	}
}

// Has reports whether the name is in the set.
func (n Names) Has(name string) bool {
	return n != "" && slices.Contains(strings.Split(string(n), "\n"), name)
}
