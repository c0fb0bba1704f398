package subjects

import (
	"context"
	"strings"

	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// watch passes all of a bucket's entries to apply before it returns, then each change until ctx ends.
func watch(ctx context.Context, s *store.Store, apply func(key string, msg store.Message)) (*store.Watcher, error) {
	bucket := strings.TrimPrefix(s.Name, "KV_")
	return s.Watch(ctx, bucketPrefix(bucket), bucketNotify(bucket), apply)
}

// applyAs decodes an entry and passes it to fn, if its key starts with kind. The name is the rest of the
// key.
func applyAs[T any](key, kind string, msg store.Message, fn func(name string, value T)) {
	name, ok := strings.CutPrefix(key, kind)
	if !ok || fn == nil {
		return
	}
	var value T
	if _, err := format.Decode(msg.Data, &value); err == nil {
		fn(unescape(name), value)
	}
}
