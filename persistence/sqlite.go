package persistence

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/sqlitedialect"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const sqliteFile = "ledger.db"

var (
	sqliteWriterOptions = url.Values{
		"_txlock": {"immediate"},
		"_pragma": {
			"busy_timeout(10000)",
			"journal_mode(WAL)",
			// An event is acknowledged after its commit, so the commit must outlast a power cut.
			"synchronous(FULL)",
			// The ids of batch jobs are hashes, so inserts touch pages all over the index. A large cache avoids
			// rereading those pages, and rare checkpoints avoid copying them many times.
			"cache_size(-32768)",
			"wal_autocheckpoint(16384)",
			"journal_size_limit(134217728)",
		},
	}
	sqliteReaderOptions = url.Values{"_pragma": {"busy_timeout(10000)", "query_only(1)"}}
)

type sqliteEngine struct{ path string }

func openSQLite(dataDir string) (*Ledger, error) {
	path, err := filepath.Abs(filepath.Join(dataDir, sqliteFile))
	if err != nil {
		return nil, err
	}
	e := sqliteEngine{path}
	writer, err := e.pool(sqliteWriterOptions)
	if err != nil {
		return nil, err
	}
	writer.SetMaxOpenConns(1)
	reader, err := e.pool(sqliteReaderOptions)
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	return &Ledger{engine: e, writer: writer, reader: reader, patient: writer}, nil
}

func (e sqliteEngine) pool(options url.Values) (*bun.DB, error) {
	// A Windows path needs the leading slash too.
	path := "/" + strings.TrimPrefix(filepath.ToSlash(e.path), "/")
	uri := url.URL{Scheme: "file", Path: path, RawQuery: options.Encode()}
	db, err := sql.Open("sqlite", uri.String())
	if err != nil {
		return nil, err
	}
	return bun.NewDB(db, sqlitedialect.New()), nil
}

func (e sqliteEngine) exists() bool {
	_, err := os.Stat(e.path)
	return !errors.Is(err, fs.ErrNotExist)
}

func (e sqliteEngine) create() error { return os.MkdirAll(filepath.Dir(e.path), 0o700) }

// exclusively has nothing to add: SQLite has one writer at a time.
func (sqliteEngine) exclusively(ctx context.Context, _ *bun.DB, run func(context.Context) error) error {
	return run(ctx)
}

// lock has nothing to add: the writer's transactions begin by taking SQLite's lock.
func (sqliteEngine) lock(context.Context, bun.Tx) error { return nil }

// rowsPerInsert is how many rows share a statement.
const rowsPerInsert = 32

func (sqliteEngine) insertNew(ctx context.Context, tx bun.Tx, rows []jobRow) ([]jobRow, error) {
	// The driver starts a goroutine for each statement whose context can end. The transaction
	// still ends with ctx.
	ctx = context.WithoutCancel(ctx)
	groupedRows := len(rows) / rowsPerInsert * rowsPerInsert
	inserted, err := insertInGroups(ctx, tx, rows[:groupedRows], rowsPerInsert)
	if err != nil {
		return nil, err
	}
	insertedSingly, err := insertInGroups(ctx, tx, rows[groupedRows:], 1)
	inserted += insertedSingly
	if err != nil || inserted == int64(len(rows)) {
		return rows, err
	}
	// SQLite gives each new row the highest rowid.
	var ids []string
	err = tx.NewRaw("SELECT job_id FROM usage_jobs ORDER BY rowid DESC LIMIT ?", inserted).Scan(ctx, &ids)
	return withIDs(rows, ids), err
}

// insertInGroups repeats one prepared statement, which spares SQLite from parsing every value.
func insertInGroups(ctx context.Context, tx bun.Tx, rows []jobRow, size int) (inserted int64, err error) {
	if len(rows) == 0 {
		return 0, nil
	}
	const row = "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
	// With OR FAIL, SQLite need not be able to undo the statement alone. An error ends the whole transaction anyway.
	insert, err := tx.PrepareContext(ctx, `
		INSERT OR FAIL INTO usage_jobs (job_id, at, tenant, feature, endpoint, provider, model, priority, status,
			error_code, attempts, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens,
			request_chars, response_chars, cost_nano_usd, unpriced_requests, estimated_requests,
			saved_nano_usd, tier, pool, took_ms, steps)
		VALUES `+row+strings.Repeat(", "+row, size-1)+`
		ON CONFLICT (job_id) DO NOTHING`)
	if err != nil {
		return 0, err
	}
	defer insert.Close()
	var values []any
	for group := range slices.Chunk(rows, size) {
		values = values[:0]
		for _, r := range group {
			values = append(values,
				r.JobID, r.At, r.Tenant, r.Feature, r.Endpoint, r.Provider, r.Model, r.Priority, r.Status,
				r.ErrorCode, r.Attempts, r.InputTokens, r.OutputTokens, r.CacheReadTokens, r.CacheWriteTokens,
				r.RequestChars, r.ResponseChars, r.CostNanoUSD, r.UnpricedRequests, r.EstimatedRequests,
				r.SavedNanoUSD, r.Tier, r.Pool, r.TookMS, r.Steps)
		}
		result, err := insert.ExecContext(ctx, values...)
		if err != nil {
			return 0, err
		}
		n, err := result.RowsAffected()
		if err != nil {
			return 0, err
		}
		inserted += n
	}
	return inserted, nil
}

func (sqliteEngine) schemaWords() schemaWords {
	return schemaWords{Text: "TEXT", InKeyOrder: "WITHOUT ROWID"}
}

func (sqliteEngine) monthOf(column string) string {
	return "strftime('%Y-%m', " + column + " / 1000000000, 'unixepoch')"
}

func (sqliteEngine) isMissingTable(err error) bool {
	// SQLite has no code for it.
	return err != nil && strings.Contains(err.Error(), "no such table")
}

func (sqliteEngine) isBadRow(err error) bool {
	refusal, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return false
	}
	primary := refusal.Code() & 0xff
	return primary == sqlite3.SQLITE_CONSTRAINT || primary == sqlite3.SQLITE_TOOBIG || primary == sqlite3.SQLITE_MISMATCH
}

// HasSQLite reports whether a recorder has made a SQLite ledger in dataDir.
func HasSQLite(dataDir string) bool {
	_, err := os.Stat(filepath.Join(dataDir, sqliteFile))
	return err == nil
}
