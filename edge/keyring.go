package edge

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"sync"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

// keyring has the keys of the configuration and those made at run time, by their hashes,
// so that the time a look-up takes says nothing about a key.
type keyring struct {
	configured map[string]api.Key
	signing    []byte

	mu   sync.RWMutex
	made map[string]api.Key
}

func watchKeys(ctx context.Context, cfg *config.Config, bus *subjects.Bus) (*keyring, error) {
	k := &keyring{configured: map[string]api.Key{}, made: map[string]api.Key{}}
	for _, key := range cfg.Keys {
		k.configured[hashKey(key.Key)] = api.Key{Tenant: key.Tenant, Priority: key.Priority, MaxPriority: key.MaxPriority, TenantHeader: key.TenantHeader}
	}
	if cfg.AdminKey != "" {
		k.configured[hashKey(cfg.AdminKey)] = api.Key{Tenant: config.AnyTenant, Admin: true}
	}
	var err error
	if k.signing, err = bus.SigningSecret(ctx); err != nil {
		return nil, err
	}
	return k, bus.WatchKeys(ctx, k.note)
}

func hashKey(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// note never takes back a revocation, whatever the order in which it hears of a key.
func (k *keyring) note(key subjects.Key) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.made[key.SHA256].RevokedAt == nil {
		k.made[key.SHA256] = key.Key
	}
}

// open reports whether there has never been a key.
func (k *keyring) open() bool {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return len(k.configured)+len(k.made) == 0
}

func (k *keyring) find(secret string) (api.Key, bool) {
	hash := hashKey(secret)
	if key, ok := k.configured[hash]; ok {
		return key, true
	}
	k.mu.RLock()
	defer k.mu.RUnlock()
	key, ok := k.made[hash]
	return key, ok && key.RevokedAt == nil
}

func (k *keyring) list() []api.Key {
	k.mu.RLock()
	defer k.mu.RUnlock()
	keys := make([]api.Key, 0, len(k.made))
	for _, key := range k.made {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b api.Key) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return keys
}

// token stands in for a key on one job. It is signed, not stored, so any edge can check it.
func (k *keyring) token(job string) string {
	mac := hmac.New(sha256.New, k.signing)
	mac.Write([]byte(job))
	return "jt_" + base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:24])
}

func (k *keyring) opens(token, job string) bool {
	return hmac.Equal([]byte(token), []byte(k.token(job)))
}
