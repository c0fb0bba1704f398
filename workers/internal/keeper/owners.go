package keeper

import (
	"context"
	"errors"
	"maps"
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

// ownerList is the bucket's entries, oldest first, as far as the keeper has read them. It is empty until the cap is reached.
type ownerList struct {
	entries []idEntry
	groups  map[idGroup]*idCount
	read    uint64
}

// trimOwners keeps the owners of stored responses within their cap, by removing the oldest of the largest tenants.
//
// An id without an entry is open to every tenant. So if a tenant must lose any of what it can count on, the bucket is
// marked first, and unknown ids are refused from then on. Filling the bucket thus gains nobody another's state.
func (k *Keeper) trimOwners(ctx context.Context, list *ownerList) error {
	bus, limit := k.node.Bus, k.node.Config().Jobs.MaxResponseIDs
	if size := bus.Storage().SizeBytes; size > 0 {
		limit = int(min(int64(limit), size/storagePart/subjects.OwnerBytes))
	}
	span, err := bus.SpanOfOwners(ctx)
	if err != nil || span.Entries <= limit {
		return err
	}
	if err := list.update(ctx, bus, span); err != nil {
		return err
	}
	surplus, lost := list.takeSurplus(limit)
	err = k.forgetOwners(ctx, surplus, lost)
	if err != nil { // the list lacks entries that are still stored
		*list = ownerList{}
	}
	return err
}

func (k *Keeper) forgetOwners(ctx context.Context, surplus []uint64, lost map[bool]bool) error {
	bus := k.node.Bus
	for conversations := range lost {
		k.node.Log.Warn("tenants together have more stored responses than Sluice can remember, so it refuses ids that it does not know; raise jobs.max_response_ids")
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

// update drops the entries that have expired, and reads the new ones.
func (l *ownerList) update(ctx context.Context, bus *subjects.Bus, span subjects.OwnersSpan) error {
	if span.Last < l.read { // the bucket has lost writes
		*l = ownerList{}
	}
	l.take(func(entry idEntry) bool { return entry.seq < span.First })
	for l.read < span.Last {
		owner, err := bus.NextOwner(ctx, l.read)
		if errors.Is(err, subjects.ErrNotFound) {
			break
		} else if err != nil {
			return err
		}
		l.add(owner.Seq, idGroup{owner.Tenant, owner.Conversation})
	}
	return nil
}

func (l *ownerList) add(seq uint64, group idGroup) {
	if l.groups == nil {
		l.groups = map[idGroup]*idCount{}
	}
	if l.groups[group] == nil {
		l.groups[group] = &idCount{idGroup: group}
	}
	l.groups[group].entries++
	l.entries, l.read = append(l.entries, idEntry{seq, l.groups[group]}), seq
}

// take asks about each entry, oldest first, and removes it from the list and the counts before it asks about the next.
func (l *ownerList) take(goes func(idEntry) bool) {
	staying := l.entries[:0]
	for _, entry := range l.entries {
		if goes(entry) {
			entry.of.entries--
		} else {
			staying = append(staying, entry)
		}
	}
	l.entries = staying
	maps.DeleteFunc(l.groups, func(_ idGroup, group *idCount) bool { return group.entries == 0 })
}

// takeSurplus brings the largest groups down to one level, and returns what they lose. lost[true] is set if a
// tenant's conversations fall below its guaranteed part, and lost[false] if its responses and items do.
func (l *ownerList) takeSurplus(limit int) (surplus []uint64, lost map[bool]bool) {
	keep := limit - limit/slackPart
	level := sort.Search(keep+1, func(level int) bool {
		total := 0
		for _, group := range l.groups {
			total += min(group.entries, level+1)
		}
		return total > keep
	})
	excess, lost := len(l.entries)-keep, map[bool]bool{}
	l.take(func(entry idEntry) bool {
		if entry.of.entries <= level || len(surplus) >= excess {
			return false
		}
		if entry.of.entries <= limit/tenantPart {
			lost[entry.of.conversations] = true
		}
		surplus = append(surplus, entry.seq)
		return true
	})
	return surplus, lost
}
