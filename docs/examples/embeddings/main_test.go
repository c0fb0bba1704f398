package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// asExample makes the test's binary run as the example, which can then be killed like any process.
const asExample = "RUN_AS_EXAMPLE"

func TestMain(m *testing.M) {
	if os.Getenv(asExample) != "" {
		main()
		return
	}
	testbed.Main(m)
}

func TestEachNoteIsStoredOnceAcrossAKillOfEitherSide(t *testing.T) {
	t.Parallel()
	const total = 500
	path := filepath.Join(t.TempDir(), "notes.db")
	db, err := openNotes(path)
	testbed.Check(t, "open the notes", err)
	defer db.Close()
	_, err = db.Exec(`
		WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) INSERT INTO notes (id, text) SELECT i, i FROM n;
		INSERT INTO notes (text) VALUES ('refused');
		CREATE TABLE writes (note INTEGER);
		CREATE TRIGGER count_writes AFTER UPDATE OF vector ON notes BEGIN INSERT INTO writes VALUES (new.id); END`, total)
	testbed.Check(t, "write the notes", err)
	count := func(query string) (n int) {
		testbed.Check(t, query, db.QueryRow("SELECT count(*) FROM "+query).Scan(&n))
		return n
	}

	// A note's vector is its number. The provider answers only up to a mark, so each kill finds work under way.
	var answered, mark atomic.Int64
	provider := testbed.NewProvider(t)
	provider.Handle(func(call *testbed.Call) {
		if call.Prompt == "refused" {
			call.Status(http.StatusBadRequest, nil, `{}`)
			return
		}
		turn, padding := answered.Add(1), ""
		testbed.Eventually(t, "the provider's turn", func() bool { return turn <= mark.Load() })
		if call.Prompt == "7" {
			padding = strings.Repeat(" ", 1<<20) // too large for a message
		}
		call.Status(http.StatusOK, nil, fmt.Sprintf(`{"data":[{"index":0,"embedding":[%s]}]%s}`, call.Prompt, padding))
	})
	storeUpTo := func(notes int) {
		mark.Store(int64(notes))
		testbed.Eventually(t, "more vectors", func() bool { return count("writes") >= notes-50 })
	}
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 8")+"jobs: {lease: 1s}\n")
	backEnd := testbed.Start(t, []string{asExample + "=1"}, os.Args[0], "-nats", sluice.NATSURL, "-db", path)
	storeUpTo(150)
	backEnd.Kill()
	_, err = db.Exec("UPDATE notes SET sent = FALSE WHERE id % 10 = 0") // as if the kill had lost these marks
	testbed.Check(t, "unmark notes", err)
	backEnd.Restart()
	storeUpTo(300)
	sluice.Restart()
	mark.Store(10 * total)

	if code := backEnd.ExitCode(); code != 0 {
		t.Fatalf("exit code %d", code)
	}
	right, writes, failed := count("notes WHERE vector = '[' || id || ']'"), count("writes"), count("notes WHERE error <> ''")
	if right != total || writes != total || failed != 1 {
		t.Errorf("%d right vectors from %d writes and %d errors, want %d, %[4]d and 1", right, writes, failed, total)
	}
	if jobs := sluice.Client().Get("/v1/jobs?limit=1000").Get("data.#").Int(); jobs != total+1 {
		t.Errorf("%d jobs, want %d", jobs, total+1)
	}
}
