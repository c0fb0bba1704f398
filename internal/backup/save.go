// Package backup saves a Sluice, running or not, to one zip file, and restores that into an empty one.
package backup

import (
	"archive/zip"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	_ "modernc.org/sqlite" // the driver

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/embedded"
	"github.com/sluice-llm/sluice/subjects"
)

// ledgerFile is the SQLite ledger's name, in data_dir and in a backup.
const ledgerFile = "ledger.db"

// backupMark is the zip comment that identifies a backup.
const backupMark = "Sluice backup"

// Save writes a backup, and reports whether it has the ledger. The file appears only once it is whole.
func Save(ctx context.Context, cfg *config.Config, log *slog.Logger, path string) (withLedger bool, err error) {
	if !replaceable(path) {
		return false, fmt.Errorf("%s exists and is not a backup, so it is not overwritten", path)
	}
	bus, release, err := connect(cfg, log)
	if err != nil {
		return false, err
	}
	defer release()
	// The scratch folder is private, and on the backup's disk so that the final rename works.
	scratch, err := os.MkdirTemp(filepath.Dir(path), ".sluice-backup-")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(scratch)
	file, err := os.OpenFile(filepath.Join(scratch, "backup"), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return false, err
	}
	defer file.Close()

	archive := zip.NewWriter(file)
	err = bus.Backup(ctx, func(name string) (io.Writer, error) { // snapshots come compressed
		return archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store, Modified: time.Now()})
	})
	// The ledger comes last, since an event leaves the usage stream only after it has reached the ledger.
	ledger := filepath.Join(cfg.DataDir, ledgerFile)
	withLedger = cfg.Database.URL == "" && exists(ledger)
	if withLedger && err == nil {
		err = saveLedger(ctx, ledger, scratch, archive)
	}
	if err == nil {
		err = errors.Join(archive.SetComment(backupMark), archive.Close(), file.Sync(), file.Close())
	}
	if err != nil {
		return false, err
	}
	return withLedger, os.Rename(file.Name(), path)
}

// replaceable reports whether a path holds nothing, or an earlier backup.
func replaceable(path string) bool {
	if file, err := os.Stat(path); err != nil || file.Mode().IsRegular() && file.Size() == 0 {
		return true
	}
	archive, err := zip.OpenReader(path)
	if err != nil {
		return false
	}
	defer archive.Close()
	return archive.Comment == backupMark
}

// connect uses the outside NATS, or the process that has locked data_dir, or else opens data_dir itself.
func connect(cfg *config.Config, log *slog.Logger) (bus *subjects.Bus, release func(), err error) {
	if cfg.NATS.URL == "" && !exists(filepath.Join(cfg.DataDir, embedded.StoreDir)) {
		return nil, nil, fmt.Errorf("%s holds no Sluice data: give --config or --data-dir", cfg.DataDir)
	}
	bus, release, err = open(cfg, cfg.DataDir, log)
	if !errors.Is(err, embedded.ErrInUse) {
		return bus, release, err
	}
	running := *cfg
	running.NATS.URL, err = embedded.RunningAt(cfg.DataDir)
	if err != nil {
		return nil, nil, err
	}
	return open(&running, "", log)
}

// open attaches to the outside NATS if there is one, and otherwise runs a private server on the folder.
func open(cfg *config.Config, dir string, log *slog.Logger) (bus *subjects.Bus, release func(), err error) {
	if cfg.NATS.URL != "" {
		bus, err = subjects.Attach(cfg, log)
		return bus, func() { bus.Close() }, err
	}
	private := cfg.NATS
	private.Listen = "off"
	server, err := embedded.Start(private, dir, log)
	if err != nil {
		return nil, nil, err
	}
	bus, err = subjects.Attach(cfg, log, server.Option())
	if err != nil {
		server.Close()
		return nil, nil, err
	}
	return bus, func() { bus.Close(); server.Close() }, nil
}

// saveLedger copies the ledger as of one transaction, while the recorder goes on writing.
func saveLedger(ctx context.Context, ledger, scratch string, archive *zip.Writer) error {
	path, err := filepath.Abs(ledger)
	if err != nil {
		return err
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: "_pragma=busy_timeout(10000)"}
	db, err := sql.Open("sqlite", uri.String())
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, "VACUUM INTO ?", filepath.Join(scratch, ledgerFile)); err != nil {
		return fmt.Errorf("copy the ledger: %w", err)
	}
	copied, err := os.Open(filepath.Join(scratch, ledgerFile))
	if err != nil {
		return err
	}
	defer copied.Close()
	member, err := archive.CreateHeader(&zip.FileHeader{Name: ledgerFile, Method: zip.Deflate, Modified: time.Now()})
	if err == nil {
		_, err = io.Copy(member, copied)
	}
	return err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
