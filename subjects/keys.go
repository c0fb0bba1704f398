package subjects

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

var keysPrefix = bucketPrefix(keysBucket)

// Key is an API key made at run time. Its secret is never stored. A revoked key stays stored, so that
// revoking the last key does not open the edge to callers without one.
type Key struct {
	api.Key
	SHA256 string `json:"sha256"`
}

// limitedMark starts the stored hash of a key with a scope or an expiry. An edge of the first release would apply
// neither. So it must find no key for the secret, yet know that one exists, or it could stay open to callers with none.
const limitedMark = "limited:"

func (k Key) unmarked() Key {
	k.SHA256 = strings.TrimPrefix(k.SHA256, limitedMark)
	return k
}

// PutKey stores a new key.
func (b *Bus) PutKey(ctx context.Context, key Key) error {
	key.Secret = ""
	if key.Models != nil || key.ExpiresAt != nil {
		key.SHA256 = limitedMark + key.SHA256
	}
	_, err := b.keys.Publish(ctx, keysPrefix+"key."+key.ID, format.Encode(&key, nil), nil)
	return err
}

// RevokeKey marks a key as revoked and returns it.
func (b *Bus) RevokeKey(ctx context.Context, id string, now time.Time) (Key, error) {
	key, err := store.Update(ctx, b.keys, keysPrefix+"key."+escape(id), func(key *Key) bool {
		if key.ID == "" || key.RevokedAt != nil {
			return false
		}
		key.RevokedAt = &now
		return true
	})
	if err == nil && key.ID == "" {
		err = ErrNotFound
	}
	return key.unmarked(), err
}

// WatchKeys reports all keys before it returns, then each change until ctx ends.
func (b *Bus) WatchKeys(ctx context.Context, onKey func(Key)) error {
	_, err := watch(ctx, b.keys, func(name string, msg store.Message) {
		applyAs(name, "key.", msg, func(_ string, key Key) { onKey(key.unmarked()) })
	})
	return err
}

// SigningSecret returns the secret that all edges sign job tokens with, and makes it on first use.
func (b *Bus) SigningSecret(ctx context.Context) ([]byte, error) {
	type signing struct {
		Secret string `json:"secret"`
	}
	current, err := store.Update(ctx, b.keys, keysPrefix+"signing", func(s *signing) bool {
		if s.Secret != "" {
			return false
		}
		s.Secret = rand.Text() + rand.Text()
		return true
	})
	return []byte(current.Secret), err
}
