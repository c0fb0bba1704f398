package embedded

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/config"
)

// The server keeps a sync timer for each stream, and at each tick syncs a file whether or not it has
// changed. Once a second, that is most of what an idle process costs, and the disk never rests. So the
// server syncs and compacts at a slower pace, and a flusher syncs the changed messages in between.
const serverPace = 15 * time.Second

// serverSyncInterval is the one that was asked for, unless a flusher sees to that. On Windows none
// can, since the server could not replace a file that it has open.
func serverSyncInterval(sync config.Sync) time.Duration {
	if sync.Always || runtime.GOOS == "windows" {
		return sync.Interval
	}
	return max(sync.Interval, serverPace)
}

// flusher syncs the files that hold streams' messages.
type flusher struct {
	storeDir string
	synced   map[string]fileVersion
}

type fileVersion struct{ size, modified int64 }

// run flushes at each interval, and once more when ctx ends.
func (f *flusher) run(ctx context.Context, interval time.Duration, log *slog.Logger) {
	for more := true; more; {
		more = async.Beat(ctx, interval)
		if err := f.flush(syncFile); err != nil {
			log.Error("the latest writes may not outlast a power cut", "error", err)
		}
	}
}

// flush passes to sync each file that has changed since it was last synced.
func (f *flusher) flush(sync func(path string) error) error {
	blocks, failed := fs.Glob(os.DirFS(f.storeDir), "jetstream/*/streams/*/msgs/*.blk")
	synced := make(map[string]fileVersion, len(blocks))
	for _, block := range blocks {
		path := filepath.Join(f.storeDir, block)
		info, err := os.Stat(path)
		if err == nil {
			version := fileVersion{info.Size(), info.ModTime().UnixNano()}
			if version != f.synced[block] {
				err = sync(path)
			}
			if err == nil {
				synced[block] = version
			}
		}
		if !errors.Is(err, fs.ErrNotExist) { // the server removes a file once its messages are gone
			failed = errors.Join(failed, err)
		}
	}
	f.synced = synced
	return failed
}

func syncFile(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
