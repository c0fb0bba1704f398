package subjects

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/internal/config"
)

// A pool's queue is named "@pool/model", and all its lanes are in branches. Any member takes from the shared one. A
// member's home holds its conversations. The branch after a member holds the jobs that it has failed, and its own
// branch those that several others have failed. Jobs that some kinds of provider cannot carry have a set of such branches to
// themselves, whose names start like "not:anthropic:".
const (
	SharedBranch = "shared"
	homePrefix   = "home/"
	afterPrefix  = "after/"
	ownPrefix    = "own/"
	unfitPrefix  = "not:"
)

// HomeBranch names the branch for a member's conversations.
func HomeBranch(member string) string { return homePrefix + member }

// OwnBranch names the branch for jobs that are to run on that member.
func OwnBranch(member string) string { return ownPrefix + member }

// BranchAfter names the branch for jobs that are to run on any member but that one.
func BranchAfter(member string) string { return afterPrefix + member }

func withUnfit(branch string, unfit Names) string {
	if unfit == "" {
		return branch
	}
	return unfitPrefix + strings.ReplaceAll(string(unfit), "\n", ",") + ":" + branch
}

func (l Lane) splitBranch() (unfit Names, branch string) {
	rest, found := strings.CutPrefix(l.Branch, unfitPrefix)
	if !found {
		return "", l.Branch
	}
	kinds, branch, _ := strings.Cut(rest, ":")
	return Names(strings.ReplaceAll(kinds, ",", "\n")), branch
}

// Unfit returns the kinds of provider that cannot carry the jobs of a pool's lane.
func (l Lane) Unfit() Names {
	unfit, _ := l.splitBranch()
	return unfit
}

// After returns the key of the member that has failed the jobs of a pool's lane, if it is in the branch after one.
func (l Lane) After() string {
	_, branch := l.splitBranch()
	if member, found := strings.CutPrefix(branch, afterPrefix); found {
		return member
	}
	return ""
}

// InPool reports whether the lane is in a pool's queue.
func (l Lane) InPool() bool {
	_, isPool := config.PoolName(l.Quota)
	return isPool
}

// Owner returns the key of the member whose branch of a pool's queue the lane is in, if any, and whether that
// is the member's home.
func (l Lane) Owner() (member string, home bool) {
	_, branch := l.splitBranch()
	member, home = strings.CutPrefix(branch, homePrefix)
	if home {
		return member, true
	}
	member, own := strings.CutPrefix(branch, ownPrefix)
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

// List returns the names in their order.
func (n Names) List() []string {
	if n == "" {
		return nil
	}
	return strings.Split(string(n), "\n")
}

// Has reports whether the name is in the set.
func (n Names) Has(name string) bool {
	return n != "" && slices.Contains(strings.Split(string(n), "\n"), name)
}
