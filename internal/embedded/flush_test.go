package embedded

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/config"
)

// withNotes starts a server that has one stream, and returns a way to write to it.
func withNotes(t *testing.T, dir string, syncFile func(*os.File) error) (*Server, func(note string) error) {
	cfg := config.Default().NATS
	cfg.Listen, cfg.Sync.Interval = "off", 10*time.Millisecond
	server, err := startWith(cfg, dir, slog.New(slog.DiscardHandler), syncFile)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	conn, err := nats.Connect("", server.Option(), nats.NoReconnect())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	js, _ := jetstream.New(conn)
	if _, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "notes"}); err != nil {
		t.Fatal(err)
	}
	return server, func(note string) error {
		_, err := js.Publish(t.Context(), "notes", []byte(note))
		return err
	}
}

// This also fails if a newer server keeps its messages elsewhere.
func TestEveryStoredMessageIsSyncedAndNothingAtRest(t *testing.T) {
	dir := t.TempDir()
	_, write := withNotes(t, dir, (*os.File).Sync)
	var synced []byte
	f := flusher{storeDir: filepath.Join(dir, StoreDir), sync: func(file *os.File) (err error) {
		synced, err = os.ReadFile(file.Name())
		return err
	}}
	for _, note := range []string{"the first note", "the second note"} {
		if err := errors.Join(write(note), f.flush()); err != nil || !bytes.Contains(synced, []byte(note)) {
			t.Errorf("%s was not synced: %v", note, err)
		}
		synced = nil
		if err := f.flush(); err != nil || synced != nil {
			t.Errorf("%d bytes were synced again without a change: %v", len(synced), err)
		}
	}
}

func TestAStoreThatCannotBeListedIsReported(t *testing.T) {
	f := flusher{storeDir: filepath.Join(t.TempDir(), "file")}
	if err := os.WriteFile(f.storeDir, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := f.flush(); err == nil || errors.Is(err, errSyncFailed) {
		t.Errorf("the flush returned %v", err)
	}
}

func TestAServerWhoseDiskFailsASyncTakesNoMoreWrites(t *testing.T) {
	var broken atomic.Bool
	server, write := withNotes(t, t.TempDir(), func(file *os.File) error {
		if broken.Load() {
			return syscall.EIO
		}
		return file.Sync()
	})
	broken.Store(true)
	_ = write("this may be acknowledged or not")
	select {
	case err := <-server.Failed():
		if !errors.Is(err, syscall.EIO) {
			t.Errorf("the server stopped for %v", err)
		}
	case <-time.After(time.Minute):
		t.Fatal("the server went on")
	}
	if write("too late") == nil {
		t.Error("a write was acknowledged after the failure")
	}
}
