package backup

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/embedded"
)

// Restore fills an empty data_dir, or an outside NATS that has none of Sluice's streams, and returns the number of
// unfinished jobs. If it fails, it removes what it wrote, so Sluice cannot start on half a restore.
func Restore(ctx context.Context, cfg *config.Config, log *slog.Logger, path string) (unfinished int, err error) {
	archive, err := openVerified(path)
	if err != nil {
		return 0, fmt.Errorf("%s is not a whole backup: %w", path, err)
	}
	defer archive.Close()

	var local []string
	if _, err := fs.Stat(archive, ledgerFile); err == nil && cfg.Database.URL == "" {
		local = append(local, ledgerFile)
	} else if err == nil {
		log.Warn("the backup's SQLite ledger is left out, since database.url is set")
	}
	if cfg.NATS.URL == "" {
		local = append(local, embedded.StoreDir)
	}
	if len(local) == 0 {
		return restoreNATS(ctx, cfg, "", log, archive)
	}
	err = stage(cfg.DataDir, local, func(dir string) error {
		if local[0] == ledgerFile {
			if err := extract(archive, ledgerFile, dir); err != nil {
				return fmt.Errorf("restore the ledger: %w", err)
			}
		}
		unfinished, err = restoreNATS(ctx, cfg, dir, log, archive)
		return err
	})
	return unfinished, err
}

// openVerified checks every checksum, so that damage shows before anything is written.
func openVerified(path string) (*zip.ReadCloser, error) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return nil, err
	}
	for _, file := range archive.File {
		if err := copyMember(io.Discard, archive, file.Name); err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", file.Name, err), archive.Close())
		}
	}
	return archive, nil
}

// stage calls fill to create the named files in a temporary folder, then moves them into data_dir.
func stage(dataDir string, names []string, fill func(dir string) error) error {
	// A write-ahead log that was left behind would be applied to the restored ledger.
	for _, name := range append([]string{ledgerFile + "-wal"}, names...) {
		if exists(filepath.Join(dataDir, name)) {
			return fmt.Errorf("%s has %s already, and a restore never overwrites: choose an empty folder", dataDir, name)
		}
	}
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(dataDir, "restoring-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := fill(dir); err != nil {
		return err
	}
	for _, name := range names {
		if err := os.Rename(filepath.Join(dir, name), filepath.Join(dataDir, name)); err != nil {
			return err
		}
	}
	return nil
}

func restoreNATS(ctx context.Context, cfg *config.Config, dir string, log *slog.Logger, archive fs.FS) (unfinished int, err error) {
	bus, release, err := open(cfg, dir, log)
	if err != nil {
		return 0, err
	}
	defer release()
	err = bus.Restore(ctx, archive, func() error {
		unfinished, err = requeueAll(ctx, cfg, bus, log)
		return err
	})
	return unfinished, err
}

func extract(archive fs.FS, name, dir string) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(copyMember(file, archive, name), file.Sync(), file.Close())
}

func copyMember(to io.Writer, archive fs.FS, name string) error {
	member, err := archive.Open(name)
	if err != nil {
		return err
	}
	defer member.Close()
	_, err = io.Copy(to, member)
	return err
}
