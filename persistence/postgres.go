package persistence

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"
	"github.com/uptrace/bun/driver/pgdriver"
)

const (
	// writerLock is the advisory lock that every writer takes: "sluice" in ASCII.
	writerLock = 0x736c75696365
	// reportTimeout leaves room for a large report. The recorder keeps the driver's ten seconds.
	reportTimeout = time.Minute
)

type postgresEngine struct{}

func openPostgres(address string) (*Ledger, error) {
	// The parser's error would quote the password.
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" {
		return nil, errors.New("database.url must be like postgres://user:password@host:5432/name")
	}
	parsed, err := pgdriver.NewDriver().OpenConnector(address)
	if err != nil {
		return nil, err
	}
	query := u.Query()
	writer := connector{
		settings:    *parsed.(*pgdriver.Connector).Config(),
		tlsOptional: slices.Contains([]string{"", "allow", "prefer"}, query.Get("sslmode")) && !query.Has("sslrootcert"),
	}
	reader := writer
	reader.settings.ResetSessionFunc = discardIfDead
	if !query.Has("timeout") && !query.Has("read_timeout") {
		reader.settings.ReadTimeout = reportTimeout
	}
	patient := writer
	patient.settings.ReadTimeout = 0
	rarelyUsed := sql.OpenDB(patient)
	rarelyUsed.SetMaxIdleConns(0)
	return &Ledger{
		engine:  postgresEngine{},
		patient: bun.NewDB(rarelyUsed, pgdialect.New()),
		writer:  bun.NewDB(sql.OpenDB(writer), pgdialect.New()),
		reader:  bun.NewDB(sql.OpenDB(reader), pgdialect.New()),
	}, nil
}

// discardIfDead drops a pooled connection that a database restart broke, so that it cannot fail a report.
func discardIfDead(ctx context.Context, conn *pgdriver.Conn) error {
	if conn.Ping(ctx) != nil {
		return driver.ErrBadConn
	}
	return nil
}

// connector gives sslmode=prefer, the default, the meaning that it has in psql: pgdriver alone
// refuses a server without TLS.
type connector struct {
	settings    pgdriver.Config
	tlsOptional bool
}

func (connector) Driver() driver.Driver { return pgdriver.NewDriver() }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	settings := c.settings
	conn, err := connect(ctx, settings)
	if err != nil && c.tlsOptional && strings.Contains(err.Error(), "SSL is not enabled") {
		settings.TLSConfig = nil
		return connect(ctx, settings)
	}
	return conn, err
}

// connect closes the socket when the handshake fails or ctx ends during it, which pgdriver does not.
func connect(ctx context.Context, settings pgdriver.Config) (driver.Conn, error) {
	handshake, abandon := context.WithCancel(ctx)
	defer abandon()
	keep := func() bool { return false }
	dial := settings.Dialer
	settings.Dialer = func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := dial(ctx, network, address)
		if err == nil {
			keep = context.AfterFunc(handshake, func() { _ = socket.Close() })
		}
		return socket, err
	}
	conn, err := pgdriver.NewConnector(func(c *pgdriver.Config) { *c = settings }).Connect(ctx)
	if err != nil {
		return nil, err
	}
	if !keep() {
		return nil, ctx.Err()
	}
	return conn, nil
}

func (postgresEngine) exists() bool  { return true }
func (postgresEngine) create() error { return nil }

// exclusively holds the lock on one connection while run uses another. PostgreSQL fails one of two concurrent
// CREATEs, even with IF NOT EXISTS.
func (e postgresEngine) exclusively(ctx context.Context, db *bun.DB, run func(context.Context) error) error {
	return db.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
		if err := e.lock(ctx, tx); err != nil {
			return err
		}
		return run(ctx)
	})
}

// lock holds the writer lock until the transaction ends. The timeout frees it if this process freezes.
func (postgresEngine) lock(ctx context.Context, tx bun.Tx) error {
	_, err := tx.ExecContext(ctx,
		"SET LOCAL idle_in_transaction_session_timeout = '20s'; SELECT pg_advisory_xact_lock(?)", int64(writerLock))
	return err
}

func (postgresEngine) insertNew(ctx context.Context, tx bun.Tx, rows []jobRow) ([]jobRow, error) {
	var ids []string
	err := tx.NewInsert().Model(&rows).On("CONFLICT (job_id) DO NOTHING").Returning("job_id").Scan(ctx, &ids)
	if err != nil {
		return nil, err
	}
	return withIDs(rows, ids), nil
}

func (postgresEngine) schemaWords() schemaWords { return schemaWords{Text: `TEXT COLLATE "C"`} }

func (postgresEngine) monthOf(column string) string {
	return "to_char(to_timestamp(" + column + " / 1000000000) AT TIME ZONE 'UTC', 'YYYY-MM')"
}

func (postgresEngine) isMissingTable(err error) bool { return sqlState(err) == "42P01" }

func (postgresEngine) isBadRow(err error) bool {
	const dataException, constraintViolation, rowTooLarge = "22", "23", "54000"
	state := sqlState(err)
	return strings.HasPrefix(state, dataException) || strings.HasPrefix(state, constraintViolation) || state == rowTooLarge
}

func sqlState(err error) string {
	refusal, _ := errors.AsType[pgdriver.Error](err)
	return refusal.Field('C')
}
