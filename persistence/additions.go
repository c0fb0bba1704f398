package persistence

import (
	"context"
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/uptrace/bun"
)

// An addition is a change to the schema under which older recorders keep working. They exit on a row in
// migrationsTable that they do not know, so additions are listed in a table of their own, where such a row is harmless.
const additionsTable = "sluice_additions"

//go:embed additions/*.sql
var additionFiles embed.FS

// applyAdditions applies those that the database lacks, each in one transaction with its row.
func (l *Ledger) applyAdditions(ctx context.Context) error {
	files, err := additionFiles.ReadDir("additions")
	if err != nil {
		return err
	}
	var applied []string
	err = l.writer.NewSelect().Table(additionsTable).Column("name").Scan(ctx, &applied)
	if err != nil && !l.engine.isMissingTable(err) {
		return err
	}
	for _, file := range files {
		name, _, _ := strings.Cut(file.Name(), "_")
		if slices.Contains(applied, name) {
			continue
		}
		if err := l.applyAddition(ctx, name, "additions/"+file.Name()); err != nil {
			return fmt.Errorf("apply %s: %w", file.Name(), err)
		}
	}
	return nil
}

func (l *Ledger) applyAddition(ctx context.Context, name, file string) error {
	statements, err := l.render(additionFiles, file)
	if err != nil {
		return err
	}
	return l.writeOn(ctx, l.patient, func(ctx context.Context, tx bun.Tx) error {
		_, err := tx.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS ? (name TEXT NOT NULL PRIMARY KEY)", bun.Ident(additionsTable))
		if err != nil {
			return err
		}
		return runOnce(ctx, tx, statements, "INSERT INTO ? (name) VALUES (?) ON CONFLICT (name) DO NOTHING", bun.Ident(additionsTable), name)
	})
}
