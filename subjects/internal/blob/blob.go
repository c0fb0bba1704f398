// Package blob keeps large bodies and files in a NATS object store.
package blob

import (
	"context"
	"encoding/base64"
	"errors"
	"time"

	json "github.com/goccy/go-json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/subjects/internal/conn"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// Store is one object store, which it reads and writes through the underlying Stream.
type Store struct {
	Bucket string
	Stream *store.Store
}

func (s *Store) chunkPrefix() string { return "$O." + s.Bucket + ".C." }
func (s *Store) metaPrefix() string  { return "$O." + s.Bucket + ".M." }

func (s *Store) metaSubject(name string) string {
	return s.metaPrefix() + base64.URLEncoding.EncodeToString([]byte(name))
}

// Subjects returns the subjects of the underlying stream.
func (s *Store) Subjects() []string { return []string{s.chunkPrefix() + ">", s.metaPrefix() + ">"} }

// Delete removes a blob, if the name is not empty. Unlike the object store's own delete,
// it leaves no marker behind.
func (s *Store) Delete(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	info, seq, err := s.describe(ctx, name)
	if err != nil {
		return store.IgnoreNotFound(err)
	}
	// The name goes first, so that no reader starts on a blob that has lost its chunks.
	if err := s.Stream.Remove(ctx, seq); err != nil {
		return err
	}
	return s.Stream.Purge(ctx, s.chunkPrefix()+info.NUID, 0)
}

// Sweep removes the blobs stored before a time that have no owner, and the chunks of uploads that
// broke off before then.
func (s *Store) Sweep(ctx context.Context, before time.Time, hasOwner func(name, description string) (bool, error)) error {
	// Chunks are counted before names are read, so an upload that ends in between is seen as whole.
	state, err := s.Stream.Info(ctx, s.chunkPrefix()+">")
	if err != nil {
		return err
	}
	for after := uint64(0); ; {
		msg, err := s.Stream.Next(ctx, s.metaPrefix()+">", after)
		if errors.Is(err, conn.ErrNotFound) {
			return s.sweepChunks(ctx, state.Subjects, before)
		} else if err != nil {
			return err
		}
		after = msg.Seq
		var info jetstream.ObjectInfo
		if json.Unmarshal(msg.Data, &info) != nil {
			continue
		}
		delete(state.Subjects, s.chunkPrefix()+info.NUID)
		if !msg.Time.Before(before) {
			continue
		}
		owned, err := hasOwner(info.Name, info.Description)
		if err == nil && !owned {
			err = s.Delete(ctx, info.Name)
		}
		if err != nil {
			return err
		}
	}
}

func (s *Store) sweepChunks(ctx context.Context, nameless map[string]uint64, before time.Time) error {
	for subject := range nameless {
		newest, err := s.Stream.Last(ctx, subject)
		if err == nil && newest.Time.Before(before) {
			err = s.Stream.Purge(ctx, subject, 0)
		}
		if store.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
