package embedded

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/config"
)

// This also fails if a newer server keeps its messages elsewhere.
func TestEveryStoredMessageIsSyncedAndNothingAtRest(t *testing.T) {
	cfg, dir := config.Default().NATS, filepath.Join(t.TempDir(), "data [1]")
	cfg.Listen = "off"
	server, err := Start(cfg, dir, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	conn, err := nats.Connect("", server.Option())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	js, _ := jetstream.New(conn)
	if _, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "notes"}); err != nil {
		t.Fatal(err)
	}

	f := flusher{storeDir: filepath.Join(dir, StoreDir)}
	flushed := func() (content []byte) {
		err := f.flush(func(path string) error {
			block, err := os.ReadFile(path)
			content = append(content, block...)
			return errors.Join(err, syncFile(path))
		})
		if err != nil {
			t.Fatal(err)
		}
		return content
	}
	for _, note := range []string{"the first note", "the second note"} {
		if _, err := js.Publish(t.Context(), "notes", []byte(note)); err != nil {
			t.Fatal(err)
		}
		errDisk := errors.New("the disk failed")
		if err := f.flush(func(string) error { return errDisk }); !errors.Is(err, errDisk) {
			t.Errorf("a failed sync was reported as %v", err)
		}
		if !bytes.Contains(flushed(), []byte(note)) {
			t.Errorf("%s was not synced", note)
		}
		if again := flushed(); again != nil {
			t.Errorf("%d bytes were synced again without a change", len(again))
		}
	}
}
