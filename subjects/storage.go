package subjects

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects/internal/conn"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

const (
	storageCheck = time.Second
	// unlimitedCheck is how often an account without a storage limit is checked for a new one.
	unlimitedCheck = 10 * time.Second
	// storageReserve is kept free so that accepted jobs can finish. A small store keeps a fifth of its
	// size.
	storageReserve = 256 << 20
	// fullDisk is the free space below which a disk counts as full. Few file systems give out their last block.
	fullDisk = 256 << 10
	// serverFigureLife is how long the guard goes by the last figure of a monitoring port that is silent.
	serverFigureLife = time.Minute
)

// Space is the size of a store, and how much of it is free.
type Space struct{ Size, Free uint64 }

// Full reports whether a disk with this space can be expected to fail writes.
func (s Space) Full() bool { return s.Size > 0 && s.Free < fullDisk }

// limit describes a store that holds that many copies of each byte, in bytes of one copy.
func (s Space) limit(source string, copies int) api.Storage {
	perCopy := func(bytes uint64) int64 { return int64(bytes) / int64(max(copies, 1)) }
	return api.Storage{
		Limit: source, SizeBytes: perCopy(s.Size), FreeBytes: perCopy(s.Free), ReserveBytes: perCopy(min(storageReserve, s.Size/5)),
	}
}

// Storage is the latest reading of the storage guard.
func (b *Bus) Storage() api.Storage {
	if storage := b.storage.Load(); storage != nil {
		return *storage
	}
	return api.Storage{State: api.StorageUnguarded}
}

// StorageLow reports whether new work should be refused, so that accepted work can still be written.
func (b *Bus) StorageLow() bool {
	storage := b.storage.Load()
	return storage != nil && (storage.State == api.StorageLow || storage.State == api.StorageStuck)
}

// WatchStorage keeps Storage up to date until ctx ends. It reads the account's limit, the server's if
// nats.monitor_url is set, and disk if that is not nil: only an embedded server's disk can be seen from here.
func (b *Bus) WatchStorage(ctx context.Context, disk func() Space) {
	guard := &storageGuard{bus: b, disk: disk}
	guard.check(ctx)
	go func() {
		for async.Tick(ctx, storageCheck) {
			guard.check(ctx)
		}
	}()
}

// storageGuard keeps the last figure from each source, for when one does not answer, as during an election.
type storageGuard struct {
	bus  *Bus
	disk func() Space

	account, server     Space
	accountAt, serverAt time.Time
	serverErr           error
	streamStuck         bool
}

func (g *storageGuard) check(ctx context.Context) {
	b, now := g.bus, g.read(ctx)
	before := b.Storage()
	b.storage.Store(&now)
	b.conn.NoRoom.Store(now.State == api.StorageStuck)
	switch {
	case now.State == before.State:
	case now.State == api.StorageOK && before.State != api.StorageUnguarded:
		b.log.Info("storage has room again")
	case now.State != api.StorageOK:
		b.log.Warn(now.Note)
	}
}

func (g *storageGuard) read(ctx context.Context) api.Storage {
	var disk Space
	if g.disk != nil {
		disk = g.disk()
	} else {
		g.askServer(ctx)
		g.probeStreams(ctx)
	}
	g.askAccount(ctx)
	storage := tightest(disk.limit("disk", 1), g.server.limit("server", 1), g.account.limit("account", g.bus.cfg.NATS.Replicas))
	switch {
	case disk.Full():
		storage.State, storage.Note = api.StorageStuck, "The disk of data_dir takes no writes. Make room on it, and work goes on by itself."
	case g.streamStuck:
		storage.State, storage.Note = api.StorageStuck, "The NATS server ran out of disk. Make room, then restart that server."
	case storage.SizeBytes == 0 && g.serverErr != nil:
		storage.State, storage.Note = api.StorageUnguarded, fmt.Sprintf("The storage guard is off, since nats.monitor_url gives no limit: %v.", g.serverErr)
	case storage.SizeBytes == 0:
		storage.State, storage.Note = api.StorageUnguarded, "The storage guard is off, since no limit is known. Set nats.monitor_url, or the NATS account's max_file."
	case storage.Room() < 0:
		storage.State, storage.Note = api.StorageLow, "Storage is nearly full, so new work is refused until there is room."
	default:
		storage.State = api.StorageOK
	}
	return storage
}

// tightest returns the known limit that leaves the least room.
func tightest(limits ...api.Storage) (least api.Storage) {
	for _, limit := range limits {
		if limit.SizeBytes > 0 && (least.SizeBytes == 0 || limit.Room() < least.Room()) {
			least = limit
		}
	}
	return least
}

func (g *storageGuard) askAccount(ctx context.Context) {
	if g.account.Size == 0 && time.Since(g.accountAt) < unlimitedCheck {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, conn.TryTimeout)
	defer cancel()
	if account, err := g.bus.conn.JSOut.AccountInfo(ctx); err == nil {
		size := uint64(max(account.Limits.MaxStore, 0))
		g.account, g.accountAt = Space{Size: size, Free: size - min(size, account.Store)}, time.Now()
	}
}

func (g *storageGuard) askServer(ctx context.Context) {
	if g.bus.cfg.NATS.MonitorURL == "" {
		return
	}
	size, used, err := conn.ServerStorage(ctx, g.bus.cfg.NATS.MonitorURL)
	g.serverErr = err
	if err == nil {
		g.server, g.serverAt = Space{Size: size, Free: size - min(size, used)}, time.Now()
	} else if time.Since(g.serverAt) > serverFigureLife {
		g.server = Space{}
	}
}

// probeStreams finds out whether requests go unanswered because an outside server's disk has filled. Such a
// server answers reads and ignores writes. But it gives the cause when asked to delete a message, even one that
// does not exist. A replicated stream needs no probe: it loses its leader, which Ping sees.
func (g *storageGuard) probeStreams(ctx context.Context) {
	b := g.bus
	suspect := b.conn.Unanswered.Swap(false) || g.streamStuck
	if !suspect || b.queue == nil || !b.queue.Direct {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, conn.TryTimeout/2)
	defer cancel()
	for _, stream := range []*store.Store{b.queue, b.jobs, b.blobs.Stream, b.batches, b.timers} {
		if err := stream.Remove(ctx, math.MaxInt64); err != nil {
			g.streamStuck = g.streamStuck || errors.Is(err, ErrFull)
			return
		}
	}
	g.streamStuck = false
}
