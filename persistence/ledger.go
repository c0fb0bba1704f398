// Package persistence keeps the usage ledger, on SQLite or PostgreSQL, and runs the recorder that
// fills it from the usage stream.
//
// The ledger has one row for each job. The transaction that inserts a row also adds it to sums by
// hour and by day, so a report reads single jobs only where its range cuts through an hour. What a
// job cost beyond its last call is in rows of charges, which are added to the same sums.
package persistence

import (
	"context"
	"errors"
	"fmt"

	"github.com/uptrace/bun"
)

// maxReaders is how many reports run at once. More wait their turn.
const maxReaders = 4

// Ledger is the record of what every job used. It is safe for concurrent use, by several processes too.
type Ledger struct {
	engine engine
	// Reports have their own pool, so that however many run, the recorder has a connection.
	writer, reader *bun.DB
	// patient writes with no time-out, for changes to the schema of a large ledger.
	patient *bun.DB
}

// engine hides the differences between SQLite and PostgreSQL.
type engine interface {
	// exists reports whether the database has been created.
	exists() bool
	create() error
	// exclusively runs statements that are not safe in two processes at once.
	exclusively(ctx context.Context, db *bun.DB, run func(context.Context) error) error
	// lock makes tx the only one that writes.
	lock(ctx context.Context, tx bun.Tx) error
	// insertNew inserts the rows whose job is not there yet, and returns those. It may overwrite rows.
	insertNew(ctx context.Context, tx bun.Tx, rows []jobRow) ([]jobRow, error)

	// schemaWords fills the placeholders of the migrations.
	schemaWords() schemaWords
	// monthOf returns SQL that formats a column of Unix nanoseconds as a month, such as 2026-01.
	monthOf(column string) string

	isMissingTable(err error) bool
	// isBadRow reports whether err is the database rejecting a row's values, rather than an outage.
	isBadRow(err error) bool
}

// Open returns the ledger at a PostgreSQL URL or, if that is empty, the SQLite one in dataDir.
// It makes no connection, so the database need not be up.
func Open(url, dataDir string) (*Ledger, error) {
	open, where := openPostgres, url
	if url == "" {
		open, where = openSQLite, dataDir
	}
	l, err := open(where)
	if err != nil {
		return nil, fmt.Errorf("open the ledger: %w", err)
	}
	l.reader.SetMaxOpenConns(maxReaders)
	return l, nil
}

// Ping checks that the database answers.
func (l *Ledger) Ping(ctx context.Context) error {
	if !l.engine.exists() {
		return nil
	}
	if err := l.reader.PingContext(ctx); err != nil {
		return fmt.Errorf("reach the ledger: %w", err)
	}
	return nil
}

// Close releases the ledger's connections.
func (l *Ledger) Close() error {
	return errors.Join(l.reader.Close(), l.writer.Close(), l.patient.Close())
}

// write runs a transaction under the single-writer lock. Without it, two recorders could lock the rollups' rows in
// different orders and deadlock.
func (l *Ledger) write(ctx context.Context, change func(context.Context, bun.Tx) error) error {
	return l.writeOn(ctx, l.writer, change)
}

func (l *Ledger) writeOn(ctx context.Context, db *bun.DB, change func(context.Context, bun.Tx) error) error {
	return db.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
		if err := l.engine.lock(ctx, tx); err != nil {
			return err
		}
		return change(ctx, tx)
	})
}
