package jobs

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/time/rate"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	storedRecount = time.Second
	// newcomerRoom is the most that is kept from a lone tenant, so that the next one can start.
	newcomerRoom = 256 << 20
	// uncountedMemory is how long an edge that is not counting remembers what tenants have stored through it.
	uncountedMemory = time.Minute
	// readingLife is longer than the storage guard takes to see a write.
	readingLife = 2 * time.Second
)

// Storage keeps each tenant's stored bytes within its plan's max_stored, and within its share. Shares apply only
// in the last part of the room: there a tenant may store more only while it holds less than would be left. So the
// largest tenants stop first, and whoever comes next finds room.
//
// It decides from memory: the last count, plus what this process has accepted since.
type Storage struct {
	settings *config.Live
	bus      *subjects.Bus
	plans    *Plans

	mu sync.Mutex
	// counted is nil while nothing is counted.
	counted map[string]int64
	// These are the bytes that the last count lacks, by tenant. They are in writing until NATS has them, then in
	// written until the next count begins, and in counting until that count ends.
	writing, written, counting map[string]int64
	// unseen was accepted since the storage guard's reading last changed.
	unseen, lastFree int64
	unseenSince      time.Time
}

func newStorage(settings *config.Live, bus *subjects.Bus, plans *Plans) *Storage {
	return &Storage{
		settings: settings, bus: bus, plans: plans,
		writing: map[string]int64{}, written: map[string]int64{}, counting: map[string]int64{},
	}
}

// KeepCount counts stored bytes until ctx ends. That reads every kept job once, so it is done only while a plan
// has a cap or shares may soon apply.
func (s *Storage) KeepCount(ctx context.Context, log *slog.Logger) {
	var count *subjects.StoredCount
	warning, forgetting := rate.Sometimes{Interval: time.Minute}, rate.Sometimes{Interval: uncountedMemory}
	for more := true; more; more = async.Tick(ctx, storedRecount) {
		if !s.needsCount(count != nil) {
			if count != nil {
				count = nil
				s.setCount(nil)
			}
			forgetting.Do(func() { s.beginCount(); s.setCount(nil) })
			continue
		}
		if count == nil {
			count = s.bus.NewStoredCount()
		}
		s.beginCount()
		if totals, err := count.Update(ctx); err == nil {
			s.setCount(totals)
		} else if ctx.Err() == nil {
			warning.Do(func() { log.Warn("cannot count tenants' stored bytes; their caps go by the last count", "error", err) })
		}
	}
}

// needsCount keeps a running count going until there is more room than it took to start it, since each start reads
// everything again.
func (s *Storage) needsCount(running bool) bool {
	for _, plan := range s.settings.Current().Plans {
		if plan.MaxStored > 0 {
			return true
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	store, lead := s.bus.Storage(), int64(2)
	if running {
		lead = 3
	}
	return store.SizeBytes > 0 && store.Room() < lead*sharedRoom(store, s.hasSeveralTenants())
}

func (s *Storage) beginCount() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for tenant, bytes := range s.written {
		s.counting[tenant] += bytes
	}
	clear(s.written)
}

func (s *Storage) setCount(totals map[string]int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counted = totals
	clear(s.counting)
}

// sharedRoom is the last part of the room, in which shares apply.
func sharedRoom(store api.Storage, severalTenants bool) int64 {
	if severalTenants {
		return store.SizeBytes / 10
	}
	return min(store.SizeBytes/10, newcomerRoom)
}

func (s *Storage) hasSeveralTenants() bool {
	first := ""
	for _, tenants := range [...]map[string]int64{s.counted, s.counting, s.written, s.writing} {
		for tenant := range tenants {
			if first != "" && tenant != first {
				return true
			}
			first = tenant
		}
	}
	return false
}

// Stored returns a tenant's bytes at the last count, or nil while nothing is counted.
func (s *Storage) Stored(tenant string) *int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counted == nil {
		return nil
	}
	return new(s.counted[tenant])
}

// Largest returns the tenants that had most at the last count, largest first.
func (s *Storage) Largest(most int) []api.TenantBytes {
	s.mu.Lock()
	counted := s.counted // a count is replaced, never changed
	s.mu.Unlock()
	names := slices.SortedFunc(maps.Keys(counted), func(a, b string) int { return cmp.Or(cmp.Compare(counted[b], counted[a]), cmp.Compare(a, b)) })
	var largest []api.TenantBytes
	for _, name := range names[:min(most, len(names))] {
		largest = append(largest, api.TenantBytes{Tenant: name, StoredBytes: counted[name]})
	}
	return largest
}

// Check refuses if the tenant may not store that many more bytes. It reserves nothing.
func (s *Storage) Check(tenant string, bytes int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refusal(tenant, bytes, s.currentRoom())
}

// currentRoom is the guard's reading, less what it cannot have seen yet.
func (s *Storage) currentRoom() api.Storage {
	store := s.bus.Storage()
	if store.FreeBytes != s.lastFree || time.Since(s.unseenSince) > readingLife {
		s.unseen, s.lastFree, s.unseenSince = 0, store.FreeBytes, time.Now()
	}
	store.FreeBytes -= s.unseen
	return store
}

func (s *Storage) refusal(tenant string, bytes int64, store api.Storage) error {
	const cure = "Delete files or ended jobs, or wait until they expire"
	size := func(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
	held := s.counted[tenant] + s.counting[tenant] + s.written[tenant] + s.writing[tenant]
	limit, left := int64(s.plans.Of(tenant).MaxStored), store.Room()-bytes
	switch {
	case s.bus.StorageLow():
		return subjects.ErrFull
	case limit > 0 && held+bytes > limit:
		return api.TenantStorageFull.Refuse("the tenant has %s stored, and %s more would pass the max_stored of its plan %q, %s. %s; or raise max_stored",
			size(held), size(bytes), s.plans.Name(tenant), size(limit), cure)
	case store.SizeBytes > 0 && held+bytes > left && left < sharedRoom(store, s.hasSeveralTenants()):
		return api.StorageFull.Refuse("storage is nearly full. The tenant has %s stored, and %s more would pass its share. %s; or give NATS more room",
			size(held), size(bytes), cure)
	}
	return nil
}

// checkBatchLine makes every batch's lines wait while storage is nearly full. No cap refuses them, since their batch
// was accepted, and a worker does not count stored bytes, so it cannot tell tenants apart.
func (s *Storage) checkBatchLine() error {
	if store := s.bus.Storage(); store.SizeBytes > 0 && store.Room() < sharedRoom(store, false)/2 {
		return subjects.ErrFull
	}
	return nil
}
