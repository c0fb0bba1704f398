package persistence

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"strings"
	"text/template"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/migrate"
)

const migrationsTable = "sluice_migrations"

// errNewerSchema means that a later version of Sluice has changed the database.
var errNewerSchema = errors.New("the ledger's schema is newer than this version of Sluice")

//go:embed migrations/*.sql
var migrationFiles embed.FS

// schemaWords are the parts of a migration that the databases spell differently.
type schemaWords struct {
	// Text is a text type that compares byte by byte.
	Text string
	// InKeyOrder is the table option that stores rows in the order of the primary key.
	InKeyOrder string
}

// migrate brings the schema up to date. Its locks end with their transaction, so a crash leaves none behind.
func (l *Ledger) migrate(ctx context.Context) error {
	if err := l.engine.create(); err != nil {
		return err
	}
	if err := l.applyMigrations(ctx); err != nil {
		return err
	}
	return l.applyAdditions(ctx)
}

func (l *Ledger) applyMigrations(ctx context.Context) error {
	migrator, err := l.newMigrator()
	if err != nil {
		return err
	}

	unknown, err := migrator.MissingMigrations(ctx)
	if err != nil && !l.engine.isMissingTable(err) {
		return err
	}
	if len(unknown) > 0 {
		return fmt.Errorf("%w: it has migration %s; upgrade Sluice, or use another database", errNewerSchema, unknown[0].Name)
	}
	if known, err := migrator.MigrationsWithStatus(ctx); err == nil && len(known.Unapplied()) == 0 {
		return nil
	}

	if err := l.engine.exclusively(ctx, l.writer, migrator.Init); err != nil {
		return err
	}
	_, err = migrator.Migrate(ctx)
	return err
}

func (l *Ledger) newMigrator() (*migrate.Migrator, error) {
	files, err := migrationFiles.ReadDir("migrations")
	if err != nil {
		return nil, err
	}
	migrations := migrate.NewMigrations()
	for _, file := range files {
		number, _, _ := strings.Cut(file.Name(), "_")
		migrations.Add(migrate.Migration{
			Name: number,
			Up: func(ctx context.Context, _ *migrate.Migrator, m *migrate.Migration) error {
				return l.apply(ctx, m, "migrations/"+file.Name())
			},
		})
	}
	return migrate.NewMigrator(l.writer, migrations,
		migrate.WithTableName(migrationsTable),
		migrate.WithLocksTableName("sluice_migration_locks"),
		migrate.WithMarkAppliedOnSuccess(true),
		migrate.WithUpsert(true),
	), nil
}

// apply runs a migration and marks it as applied in one transaction. bun would mark it in a separate step, so a
// crash in between, or a second process, would run it twice.
func (l *Ledger) apply(ctx context.Context, m *migrate.Migration, file string) error {
	statements, err := l.render(migrationFiles, file)
	if err != nil {
		return err
	}
	return l.write(ctx, func(ctx context.Context, tx bun.Tx) error {
		return runOnce(ctx, tx, statements, "INSERT INTO ? (name, group_id) VALUES (?, ?) ON CONFLICT (name) DO NOTHING",
			bun.Ident(migrationsTable), m.Name, m.GroupID)
	})
}

// render returns a file's statements as this database spells them.
func (l *Ledger) render(files embed.FS, file string) (string, error) {
	source, err := template.ParseFS(files, file)
	if err != nil {
		return "", err
	}
	var statements strings.Builder
	err = source.Execute(&statements, l.engine.schemaWords())
	return statements.String(), err
}

// runOnce runs the statements if the query inserts the row that marks them as applied.
func runOnce(ctx context.Context, tx bun.Tx, statements, mark string, args ...any) error {
	marked, err := tx.ExecContext(ctx, mark, args...)
	if err != nil {
		return err
	}
	if n, err := marked.RowsAffected(); err != nil || n == 0 {
		return err
	}
	_, err = tx.Tx.ExecContext(ctx, statements)
	return err
}
