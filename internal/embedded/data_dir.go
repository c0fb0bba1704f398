package embedded

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// ErrInUse means that another process holds the data directory.
var ErrInUse = errors.New("in use by another Sluice process")

// RunningAt returns the URL of the server that holds a data directory.
func RunningAt(dataDir string) (string, error) {
	url, _ := os.ReadFile(filepath.Join(dataDir, urlFile))
	if len(url) == 0 {
		return "", fmt.Errorf("the Sluice that holds %s takes no NATS clients: give it a free nats.listen address, or stop it first", dataDir)
	}
	return string(url), nil
}

func lockDataDir(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data_dir: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the data_dir %s: %w", dir, err)
	} else if !locked {
		return nil, fmt.Errorf("the data_dir %s is %w: stop it, choose another data_dir, or join it with nats.url", dir, ErrInUse)
	}
	_ = os.Remove(filepath.Join(dir, urlFile)) // an earlier run's address may be another server's by now
	return lock, nil
}
