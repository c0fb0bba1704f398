package subjects

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects/internal/conn"
)

const (
	storageCheck = time.Second
	// unlimitedCheck is how often an account without a storage limit is checked for a new one.
	unlimitedCheck = 10 * time.Second
	// storageReserve is kept free so that accepted jobs can finish. A small store keeps a fifth of its
	// size.
	storageReserve = 256 << 20
)

// Space is the size of a store, and how much of it is free.
type Space struct{ Size, Free uint64 }

func (s Space) low() bool { return s.Size > 0 && s.Free < min(storageReserve, s.Size/5) }

// StorageLow reports whether new work should be refused, so that accepted work can still be written.
func (b *Bus) StorageLow() bool { return b.storageLow.Load() }

// WatchStorage keeps StorageLow up to date until ctx ends. It reads the account's limit, and asks disk
// too if that is not nil: only an embedded server's disk can be seen from here.
func (b *Bus) WatchStorage(ctx context.Context, disk func() Space) {
	var account Space
	var askedAt time.Time
	check := func() {
		if account.Size > 0 || time.Since(askedAt) > unlimitedCheck {
			if space, err := b.accountSpace(ctx); err == nil { // on an error, such as during an election, keep the last figure
				account, askedAt = space, time.Now()
			}
		}
		low := account.low() || disk != nil && disk().low()
		if was := b.storageLow.Swap(low); low && !was {
			b.log.Warn("storage is nearly full, so new work is refused until there is room")
		} else if was && !low {
			b.log.Info("storage has room again")
		}
	}
	check()
	go func() {
		for async.Tick(ctx, storageCheck) {
			check()
		}
	}()
}

func (b *Bus) accountSpace(ctx context.Context) (Space, error) {
	ctx, cancel := context.WithTimeout(ctx, conn.TryTimeout)
	defer cancel()
	account, err := b.conn.JSOut.AccountInfo(ctx)
	if err != nil || account.Limits.MaxStore <= 0 {
		return Space{}, err
	}
	size := uint64(account.Limits.MaxStore)
	return Space{Size: size, Free: size - min(size, account.Store)}, nil
}
