package keeper

import (
	"context"
	"sort"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/subjects"
)

const (
	ownersGap = 5 * time.Second
	// storagePart is the part of storage that owners may take: a tenth.
	storagePart = 10
	// tenantPart is the part of the cap that a tenant can count on: a quarter. What it has beyond that, it loses by
	// its own volume.
	tenantPart = 4
	// slackPart is the part of the cap that a trim frees, so that the next one is not due at once.
	slackPart      = 10
	removalsAtOnce = 8
)

// idGroup is one tenant's conversations, or its responses and items. Conversations are few and live long, so they
// are not pushed out with the rest.
type idGroup struct {
	tenant        string
	conversations bool
}

// idCount is a group's number of entries.
type idCount struct {
	idGroup
	entries int
}

type idEntry struct {
	seq uint64
	of  *idCount
}

// trimOwners keeps the owners of stored responses within their cap, by removing the oldest of the largest tenants.
//
// An id without an entry is open to every tenant. So if a tenant must lose any of what it can count on, the bucket is
// marked first, and unknown ids are refused from then on. Filling the bucket thus gains nobody another's state.
func (k *Keeper) trimOwners(ctx context.Context) error {
	bus, limit := k.node.Bus, k.node.Config().Jobs.MaxResponseIDs
	if size := bus.Storage().SizeBytes; size > 0 {
		limit = int(min(int64(limit), size/storagePart/subjects.OwnerBytes))
	}
	count, err := bus.CountOwners(ctx)
	if err != nil || count <= limit {
		return err
	}
	entries, groups, err := k.readOwners(ctx, count)
	if err != nil {
		return err
	}
	surplus, lost := chooseSurplus(entries, groups, limit)
	for conversations := range lost {
		k.node.Log.Warn("tenants together have more stored responses than Sluice can remember, so it refuses ids that it does not know; raise jobs.max_response_ids",
			"limit", limit)
		if err := bus.MarkOwnersLost(ctx, conversations); err != nil {
			return err
		}
	}
	removals, ctx := errgroup.WithContext(ctx)
	removals.SetLimit(removalsAtOnce)
	for _, seq := range surplus {
		removals.Go(func() error { return bus.ForgetOwner(ctx, seq) })
	}
	return removals.Wait()
}

// readOwners reads the oldest entries. It stops at a number, since more are written all the time.
func (k *Keeper) readOwners(ctx context.Context, most int) ([]idEntry, map[idGroup]*idCount, error) {
	entries, groups := make([]idEntry, 0, most), map[idGroup]*idCount{}
	for owner, err := range k.node.Bus.OldestOwners(ctx) {
		if err != nil || len(entries) == most {
			return entries, groups, err
		}
		group := idGroup{owner.Tenant, owner.Conversation}
		if groups[group] == nil {
			groups[group] = &idCount{idGroup: group}
		}
		groups[group].entries++
		entries = append(entries, idEntry{owner.Seq, groups[group]})
	}
	return entries, groups, nil
}

// chooseSurplus picks the entries to remove, by bringing the largest groups down to one level. lost has the kinds of
// group, by whether they are conversations, of which one falls below what it can count on. It changes the counts.
func chooseSurplus(entries []idEntry, groups map[idGroup]*idCount, limit int) (surplus []uint64, lost map[bool]bool) {
	keep := limit - limit/slackPart
	level := sort.Search(keep+1, func(level int) bool {
		total := 0
		for _, group := range groups {
			total += min(group.entries, level+1)
		}
		return total > keep
	})
	lost = map[bool]bool{}
	for _, entry := range entries {
		if group := entry.of; group.entries > level && len(entries)-len(surplus) > keep {
			group.entries--
			surplus = append(surplus, entry.seq)
			if group.entries < limit/tenantPart {
				lost[group.conversations] = true
			}
		}
	}
	return surplus, lost
}
