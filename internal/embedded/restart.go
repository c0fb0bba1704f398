package embedded

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
)

const (
	// roomToRestart is what the disk must take before the server is started again.
	roomToRestart = 4 << 20
	roomCheck     = time.Second
	// maxRestartGap bounds the pause between restarts that do not help.
	maxRestartGap = time.Minute
)

// TakesWrites is false from a failed write until the server has been restarted.
func (s *Server) TakesWrites() bool { return !s.writeFailed.Load() && !s.restarting.Load() }

// restartAfterFailedWrites runs until ctx ends. After one failed write a stream refuses every write and delete
// for as long as the server runs, so only a restart mends it. The old server answers reads until there is room.
func (s *Server) restartAfterFailedWrites(ctx context.Context) {
	gap := roomCheck
	for async.Tick(ctx, roomCheck) {
		if !s.writeFailed.Load() || s.tryWrite() != nil {
			continue
		}
		s.log.Warn("a write to the disk failed earlier and the disk takes writes again, so the embedded NATS server restarts")
		if err := s.restart(); err != nil {
			s.log.Error("the embedded NATS server did not restart; trying again", "error", err)
		}
		if s.writeFailed.Load() {
			gap = min(2*gap, maxRestartGap)
			async.Sleep(ctx, gap)
		} else {
			gap = roomCheck
		}
	}
}

// tryWrite writes a real file, because free space does not show a quota, a lack of inodes or a broken disk.
// Its bytes are random, since a file system may compress.
func (s *Server) tryWrite() error {
	path := filepath.Join(s.dataDir, "write-test")
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, rand.Reader, roomToRestart)
	return errors.Join(err, file.Sync(), file.Close(), os.Remove(path))
}

func (s *Server) restart() error {
	s.stopping.Lock()
	defer s.stopping.Unlock()
	if s.stopped {
		return nil
	}
	s.restarting.Store(true)
	defer s.restarting.Store(false)
	s.shutDown()
	s.writeFailed.Store(false)
	err := s.run()
	if err != nil {
		s.writeFailed.Store(true)
	}
	return err
}
