package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"log"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// job is what goes to the intake, and outcome what comes back. The metadata ties them together.
type job struct {
	URL            string   `json:"url"`
	Body           request  `json:"body"`
	Metadata       metadata `json:"metadata"`
	IdempotencyKey string   `json:"idempotency_key"`
}

type request struct {
	Model string `json:"model"`
	Input string `json:"input"`
}

type metadata struct {
	Note string `json:"note"`
}

type outcome struct {
	Status   string
	Metadata metadata
	Error    struct{ Code string }
	Response struct{ Key, Blob string }
}

type notes struct {
	db    *sql.DB
	js    jetstream.JetStream
	model string
}

// embedAll repeats steps that are each safe to repeat, so it needs no other care for failures.
func (n *notes) embedAll(ctx context.Context) error {
	for {
		var open int
		if err := n.db.QueryRowContext(ctx, "SELECT count(*) FROM notes WHERE vector IS NULL AND error IS NULL").Scan(&open); err != nil || open == 0 {
			return err
		}
		if err := errors.Join(n.send(ctx), n.collect(ctx)); err != nil {
			log.Printf("trying again: %v", err)
			time.Sleep(time.Second)
		}
	}
}

// send marks a note only once NATS has stored its job. If the mark is lost, the note is sent again,
// and its idempotency key keeps that from becoming a second job.
func (n *notes) send(ctx context.Context) error {
	for {
		var key, text string
		err := n.db.QueryRowContext(ctx, "SELECT key, text FROM notes WHERE NOT sent LIMIT 1").Scan(&key, &text)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		data, err := json.Marshal(job{"/v1/embeddings", request{n.model, text}, metadata{key}, key})
		if err == nil {
			_, err = n.js.Publish(ctx, "sluice.intake.v1.notes", data)
		}
		if err == nil {
			_, err = n.db.ExecContext(ctx, "UPDATE notes SET sent = TRUE WHERE key = ?", key)
		}
		if err != nil {
			return err
		}
	}
}

// collect acks an outcome only after the commit. One that is not acked comes again.
func (n *notes) collect(ctx context.Context) error {
	consumer, err := n.js.CreateOrUpdateConsumer(ctx, "SLUICE_OUTCOMES", jetstream.ConsumerConfig{
		Durable: "notes", FilterSubject: "sluice.done.notes.>", AckWait: 3 * time.Second,
	})
	if err != nil {
		return err
	}
	batch, err := consumer.Fetch(50, jetstream.FetchMaxWait(time.Second))
	if err != nil {
		return err
	}
	for msg := range batch.Messages() {
		if failure := n.store(ctx, msg.Data()); failure != nil {
			err = failure
		} else if failure := msg.Ack(); failure != nil {
			err = failure
		}
	}
	return errors.Join(err, batch.Error())
}

func (n *notes) store(ctx context.Context, data []byte) error {
	var ended outcome
	if err := json.Unmarshal(data, &ended); err != nil {
		return err
	}
	if ended.Status != "succeeded" {
		_, err := n.db.ExecContext(ctx, "UPDATE notes SET error = ? WHERE key = ? AND vector IS NULL", ended.Error.Code, ended.Metadata.Note)
		return err
	}
	answer, err := n.answer(ctx, ended)
	if err == nil {
		_, err = n.db.ExecContext(ctx, "UPDATE notes SET vector = ? -> '$.data[0].embedding' WHERE key = ? AND vector IS NULL",
			string(answer), ended.Metadata.Note)
	}
	return err
}

// answer reads the provider's body: a large one is an object, and any other a key's value.
func (n *notes) answer(ctx context.Context, ended outcome) ([]byte, error) {
	if ended.Response.Blob != "" {
		blobs, err := n.js.ObjectStore(ctx, "SLUICE_BLOBS")
		if err != nil {
			return nil, err
		}
		return blobs.GetBytes(ctx, ended.Response.Blob)
	}
	jobs, err := n.js.KeyValue(ctx, "SLUICE_JOBS")
	if err != nil {
		return nil, err
	}
	entry, err := jobs.Get(ctx, ended.Response.Key)
	if err != nil {
		return nil, err
	}
	return entry.Value(), nil
}
