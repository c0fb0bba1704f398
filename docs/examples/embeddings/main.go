// Command embeddings is a back end that keeps a vector for each of its notes. It speaks only NATS,
// and Sluice never calls it or touches its database. Either side may stop at any moment.
//
//	go run ./docs/examples/embeddings -model text-embedding-3-small "a first note" "a second note"
//
// It adds the notes, and exits once every note in the database has a vector or an error.
package main

import (
	"context"
	"database/sql"
	"flag"
	"log"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	_ "modernc.org/sqlite"
)

const schema = `CREATE TABLE IF NOT EXISTS notes (
	id     INTEGER PRIMARY KEY,
	key    TEXT NOT NULL UNIQUE DEFAULT (hex(randomblob(16))),
	text   TEXT NOT NULL,
	sent   BOOLEAN NOT NULL DEFAULT FALSE,
	vector TEXT,
	error  TEXT
)`

func main() {
	url := flag.String("nats", nats.DefaultURL, "the NATS server")
	path := flag.String("db", "notes.db", "this back end's database")
	model := flag.String("model", "simulated", "the embedding model")
	flag.Parse()
	if err := run(context.Background(), *url, *path, *model, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url, path, model string, texts []string) error {
	db, err := openNotes(path)
	if err != nil {
		return err
	}
	defer db.Close()
	for _, text := range texts {
		if _, err := db.ExecContext(ctx, "INSERT INTO notes (text) VALUES (?)", text); err != nil {
			return err
		}
	}
	conn, err := nats.Connect(url, nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	return (&notes{db: db, js: js, model: model}).embedAll(ctx)
}

func openNotes(path string) (*sql.DB, error) {
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(wal)")
	if err == nil {
		_, err = db.Exec(schema)
	}
	return db, err
}
