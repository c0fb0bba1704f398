package blob

import (
	"context"
	"errors"
	"iter"

	json "github.com/goccy/go-json"

	"github.com/sluice-llm/sluice/subjects/internal/conn"
)

// Entry describes a blob that is stored whole.
type Entry struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Size        int64  `json:"size"`
	Seq         uint64 `json:"-"`
}

// After yields the blobs that were completed after a sequence, oldest first.
func (s *Store) After(ctx context.Context, after uint64) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for {
			msg, err := s.Stream.Next(ctx, s.metaPrefix()+">", after)
			if err != nil {
				if !errors.Is(err, conn.ErrNotFound) {
					yield(Entry{}, err)
				}
				return
			}
			after = msg.Seq
			entry := Entry{Seq: msg.Seq}
			if json.Unmarshal(msg.Data, &entry) == nil && !yield(entry, nil) {
				return
			}
		}
	}
}
