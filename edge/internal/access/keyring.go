package access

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

// Keyring has the keys of the configuration and those made at run time. It keeps them by their hashes,
// so that the time a look-up takes says nothing about a key.
type Keyring struct {
	policy  *config.Derived[*Policy]
	signing []byte

	mu   sync.RWMutex
	made map[string]api.Key
}

// Policy is one configuration and its keys. A request is checked against a single Policy, so a reload
// cannot pair the keys of one configuration with the origins of another.
type Policy struct {
	Config     *config.Config
	configured map[string]api.Key
	ring       *Keyring
}

// WatchKeys returns a keyring that follows reloads and the cluster's stored keys until ctx ends.
func WatchKeys(ctx context.Context, settings *config.Live, bus *subjects.Bus) (*Keyring, error) {
	signing, err := bus.SigningSecret(ctx)
	if err != nil {
		return nil, err
	}
	k := &Keyring{signing: signing, made: map[string]api.Key{}}
	k.policy, err = config.Derive(ctx, settings, k.newPolicy)
	if err != nil {
		return nil, err
	}
	return k, bus.WatchKeys(ctx, k.Note)
}

func (k *Keyring) newPolicy(cfg *config.Config, _ *Policy) (*Policy, error) {
	p := &Policy{Config: cfg, configured: map[string]api.Key{}, ring: k}
	for _, key := range cfg.Keys {
		p.configured[HashKey(key.Key)] = api.Key{
			Tenant: key.Tenant, Priority: key.Priority, MaxPriority: key.MaxPriority, TenantHeader: key.TenantHeader,
			Models: (*[]string)(key.Models), ExpiresAt: key.ExpiresAt,
		}
	}
	if cfg.AdminKey != "" {
		p.configured[HashKey(cfg.AdminKey)] = api.Key{Tenant: config.AnyTenant, Admin: true}
	}
	return p, nil
}

// Policy returns the policy in force.
func (k *Keyring) Policy() *Policy { return k.policy.Current() }

// HashKey is the form in which a key's secret is stored.
func HashKey(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Note records a key that was made or revoked. A revoked key stays revoked, in whatever order the updates arrive.
func (k *Keyring) Note(key subjects.Key) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.made[key.SHA256].RevokedAt == nil {
		k.made[key.SHA256] = key.Key
	}
}

// keyless reports whether no key is configured and none was ever made.
func (p *Policy) keyless() bool {
	p.ring.mu.RLock()
	defer p.ring.mu.RUnlock()
	return len(p.configured)+len(p.ring.made) == 0
}

func (p *Policy) find(secret string) (api.Key, bool) {
	hash := HashKey(secret)
	if key, ok := p.configured[hash]; ok {
		return key, true
	}
	p.ring.mu.RLock()
	defer p.ring.mu.RUnlock()
	key, ok := p.ring.made[hash]
	return key, ok && key.RevokedAt == nil
}

// List returns the keys made at run time, oldest first.
func (k *Keyring) List() []api.Key {
	k.mu.RLock()
	defer k.mu.RUnlock()
	keys := make([]api.Key, 0, len(k.made))
	for _, key := range k.made {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b api.Key) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return keys
}

// Token stands in for a key on one job. It is signed, not stored, so any edge can check it.
func (k *Keyring) Token(job string) string {
	mac := hmac.New(sha256.New, k.signing)
	mac.Write([]byte(job))
	return "jt_" + base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:24])
}

func (k *Keyring) isToken(token, job string) bool {
	return hmac.Equal([]byte(token), []byte(k.Token(job)))
}
