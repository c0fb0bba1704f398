package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The types of event that a webhook can be sent.
const (
	JobEnded       = "job.ended"
	BatchEnded     = "batch.ended"
	BudgetWarning  = "budget.warning"
	BudgetExceeded = "budget.exceeded"
	ProviderDown   = "provider.down"
	ProviderUp     = "provider.up"
)

var eventTypes = []string{JobEnded, BatchEnded, BudgetWarning, BudgetExceeded, ProviderDown, ProviderUp}

const (
	// MaxWebhookBacklog is the default and the highest max_backlog. A worker keeps 32 bytes for each event that waits.
	MaxWebhookBacklog = 1_000_000
	// maxWebhooks bounds the writes that one ended job causes.
	maxWebhooks    = 64
	maxWebhookName = 64
	minSecretBytes = 16
)

// Webhook is one receiver of events. Only a worker has its URL and Secret.
type Webhook struct {
	// Name identifies its stored events, and shows in status, metrics and logs. The default is a hash of the URL as it
	// is written. With a name of its own, its events follow it to another URL.
	Name string `yaml:"name"`
	URL  string `yaml:"url"`
	// Secret may be several with spaces between, while one replaces another.
	Secret string `yaml:"secret"`
	// Events and Tenants narrow what it is sent. Left out, they mean all.
	Events  []string `yaml:"events"`
	Tenants []string `yaml:"tenants"`
	// MaxBacklog is how many events may wait for it. Past that the oldest are given up. Default 1,000,000.
	MaxBacklog int `yaml:"max_backlog"`
}

// Wants reports whether the webhook is sent an event. tenant is empty for an outage that concerns all tenants.
func (w Webhook) Wants(event, tenant string) bool {
	listed := slices.Contains(w.Events, event)
	switch {
	case !listed && len(w.Events) > 0:
		return false
	case len(w.Tenants) == 0:
		return true
	case event == ProviderDown || event == ProviderUp:
		// A tenant's receiver learns of the providers only if the operator says so.
		return listed && (tenant == "" || slices.Contains(w.Tenants, tenant))
	}
	return slices.Contains(w.Tenants, tenant)
}

// Announces reports whether any webhook may be sent one of these types of event.
func (c *Config) Announces(events ...string) bool {
	return slices.ContainsFunc(c.Webhooks, func(w Webhook) bool {
		return len(w.Events) == 0 || slices.ContainsFunc(events, func(event string) bool { return slices.Contains(w.Events, event) })
	})
}

var urlCredentials = regexp.MustCompile(`//[^/]*@|\?.*`)

// webhookName is the default name for a URL whose variables are not filled in, so all roles agree on it. The user and
// the query are left out: they can hold a password, which the hash would let someone guess.
func webhookName(written string) string {
	hash := sha256.Sum256([]byte(urlCredentials.ReplaceAllString(strings.TrimSpace(written), "")))
	return "hook-" + hex.EncodeToString(hash[:4])
}

// deriveWebhooks fills in the defaults. public is that of the decoder, or nil for a configuration made in code.
func (c *Config) deriveWebhooks(public map[string]string) {
	uses := map[string]int{}
	for i := range c.Webhooks {
		w := &c.Webhooks[i]
		w.MaxBacklog = cmp.Or(w.MaxBacklog, MaxWebhookBacklog)
		if w.Name != "" {
			continue
		}
		w.Name = cmp.Or(public[keyPath{"webhooks", i, "url"}.String()], webhookName(w.URL))
		uses[w.Name]++
		if nth := uses[w.Name]; nth > 1 {
			w.Name = fmt.Sprint(w.Name, "-", nth)
		}
	}
}

func (v *validator) checkWebhooks() {
	if len(v.Webhooks) > maxWebhooks {
		v.add(keyPath{"webhooks"}, "can have at most %d entries; let one receiver pass events on", maxWebhooks)
		return
	}
	for i, w := range v.Webhooks {
		at := keyPath{"webhooks", i}
		if !plainName.MatchString(w.Name) || len(w.Name) > maxWebhookName {
			v.add(at.to("name"), "may hold only letters, digits and _ . -, and at most %d of them", maxWebhookName)
		} else if slices.ContainsFunc(v.Webhooks[:i], func(other Webhook) bool { return other.Name == w.Name }) {
			v.add(at.to("name"), "duplicate webhook %q", w.Name)
		}
		if v.roles.Worker {
			v.checkReceiver(at, w)
		}
		v.checkFilters(at, w)
		if w.MaxBacklog < 1 || w.MaxBacklog > MaxWebhookBacklog {
			v.add(at.to("max_backlog"), "must be from 1 to %d", MaxWebhookBacklog)
		}
	}
}

func (v *validator) checkReceiver(at keyPath, w Webhook) {
	if _, ok := parseURL(w.URL, "http", "https"); !ok {
		v.add(at.to("url"), "must be a URL like https://app.example.com/hooks")
	}
	secrets := strings.Fields(w.Secret)
	if len(secrets) == 0 || slices.ContainsFunc(secrets, isBadSecret) {
		v.add(at.to("secret"), "must be whsec_ and the base64 of at least %d random bytes; "+
			`make one with: echo "whsec_$(openssl rand -base64 32)"`, minSecretBytes)
	}
}

func isBadSecret(secret string) bool {
	encoded, prefixed := strings.CutPrefix(secret, "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	return !prefixed || err != nil || len(key) < minSecretBytes
}

// checkFilters refuses an empty list, which could be read as all or as none.
func (v *validator) checkFilters(at keyPath, w Webhook) {
	for key, list := range map[string][]string{"events": w.Events, "tenants": w.Tenants} {
		if list != nil && len(list) == 0 {
			v.add(at.to(key), "is empty; leave the key out for all")
		}
	}
	for i, event := range w.Events {
		v.oneOf(at.to("events", i), event, eventTypes...)
	}
	for i, tenant := range w.Tenants {
		v.tenant(at.to("tenants", i), tenant)
		if tenant == AnyTenant {
			v.add(at.to("tenants", i), "takes only names; leave the key out for all tenants")
		}
	}
}
