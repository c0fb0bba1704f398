package jobs

import (
	"cmp"
	"context"
	"io"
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
	// writing is on its way to NATS. written has arrived, and counting arrived before the running count began.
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

// needsCount stops later than it starts, since each start reads everything again.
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

// checkBatchLine has a line wait while shares apply. Its batch was accepted, so no cap refuses it, and a worker
// has no count to tell whose lines could go on.
func (s *Storage) checkBatchLine() error {
	if store := s.bus.Storage(); store.SizeBytes > 0 && store.Room() < sharedRoom(store, false)/2 {
		return subjects.ErrFull
	}
	return nil
}

// Reservation counts a write against its tenant until the count has it. One goroutine at a time may use it.
type Reservation struct {
	storage *Storage
	tenant  string
	bytes   int64
}

// Reserve returns an empty reservation. Call Done when the write has ended, whether it succeeded or not.
func (s *Storage) Reserve(tenant string) *Reservation {
	return &Reservation{storage: s, tenant: tenant}
}

// Add reserves more bytes, unless the tenant may not store them.
func (r *Reservation) Add(bytes int64) error {
	s := r.storage
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.refusal(r.tenant, bytes, s.currentRoom()); err != nil || bytes == 0 {
		return err
	}
	r.bytes += bytes
	s.writing[r.tenant] += bytes
	s.unseen += bytes
	return nil
}

// Done ends the reservation.
func (r *Reservation) Done() {
	if r.bytes == 0 {
		return
	}
	s := r.storage
	s.mu.Lock()
	defer s.mu.Unlock()
	s.written[r.tenant] += r.bytes
	s.writing[r.tenant] -= r.bytes
	if s.writing[r.tenant] == 0 {
		delete(s.writing, r.tenant)
	}
	r.bytes = 0
}

// Meter reserves content's bytes as they are read, and fails the read with the refusal.
func (r *Reservation) Meter(content io.Reader) io.Reader { return metered{content, r} }

type metered struct {
	content     io.Reader
	reservation *Reservation
}

func (m metered) Read(p []byte) (int, error) {
	n, err := m.content.Read(p)
	if n > 0 {
		if refusal := m.reservation.Add(int64(n)); refusal != nil {
			return 0, refusal
		}
	}
	return n, err
}
