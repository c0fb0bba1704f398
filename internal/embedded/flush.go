package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/config"
)

// serverPace is how often the NATS server itself syncs and compacts. It syncs every stream's file each time,
// changed or not, and doing that once a second about doubles the CPU of an idle process. So it runs slowly, and a
// flusher syncs only the changed files at the configured interval.
const serverPace = 15 * time.Second

// serverSyncInterval returns the interval to give the server. Windows gets the configured one and no flusher,
// since there the server could not replace a file that the flusher has open.
func serverSyncInterval(asked config.Sync) time.Duration {
	if asked.Always || runtime.GOOS == "windows" {
		return asked.Interval
	}
	return max(asked.Interval, serverPace)
}

// errSyncFailed is fatal. After a failed sync the kernel may drop the writes, and a retry would then report
// success although they are lost.
var errSyncFailed = errors.New("the disk did not take the latest writes")

// flusher syncs the files that hold streams' messages.
type flusher struct {
	storeDir string
	sync     func(*os.File) error
	synced   map[string]fileVersion
}

type fileVersion struct{ size, modified int64 }

// run flushes at each interval, and once more when ctx ends. Its only error is errSyncFailed.
func (f *flusher) run(ctx context.Context, interval time.Duration, log *slog.Logger) error {
	for more := true; more; {
		more = async.Tick(ctx, interval)
		if err := f.flush(); errors.Is(err, errSyncFailed) {
			return err
		} else if err != nil {
			log.Warn("the latest writes are not synced yet, and a power cut could lose them", "error", err)
		}
	}
	return nil
}

// flush syncs each file that has changed since the last flush that succeeded.
func (f *flusher) flush() error {
	files, err := f.messageFiles()
	if err != nil {
		return err
	}
	var syncing errgroup.Group
	syncing.SetLimit(16)
	var mu sync.Mutex
	for path, version := range files {
		if version == f.synced[path] {
			continue
		}
		syncing.Go(func() error {
			failed := f.syncFile(path)
			mu.Lock()
			defer mu.Unlock()
			err = errors.Join(err, failed)
			return nil
		})
	}
	_ = syncing.Wait()
	if err == nil {
		f.synced = files
	}
	return err
}

func (f *flusher) messageFiles() (map[string]fileVersion, error) {
	root := filepath.Join(f.storeDir, server.JetStreamStoreDir, server.DEFAULT_GLOBAL_ACCOUNT, "streams")
	streams, err := os.ReadDir(root)
	if unlessRemoved(err) != nil {
		return nil, err
	}
	files := make(map[string]fileVersion, len(f.synced))
	for _, stream := range streams {
		dir := filepath.Join(root, stream.Name(), "msgs")
		entries, err := os.ReadDir(dir)
		if stream.IsDir() && unlessRemoved(err) != nil {
			return nil, err
		}
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) != ".blk" {
				continue
			}
			if info, err := entry.Info(); err == nil {
				files[filepath.Join(dir, entry.Name())] = fileVersion{info.Size(), info.ModTime().UnixNano()}
			} else if unlessRemoved(err) != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

func (f *flusher) syncFile(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return unlessRemoved(err)
	}
	defer file.Close()
	if err := f.sync(file); err != nil {
		return fmt.Errorf("%w: %w", errSyncFailed, err)
	}
	return nil
}

// unlessRemoved ignores a missing file, since the server removes a file once its messages are gone.
func unlessRemoved(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
