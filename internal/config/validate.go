package config

import (
	"maps"
	"math"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// maxReplicas is JetStream's own limit.
	maxReplicas = 5
	// minLease leaves time to renew a lease before it lapses.
	minLease = 100 * time.Millisecond
)

var plainName = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)

// Validate checks a configuration that was made or changed in code. It first fills in the defaults
// that follow from other settings, such as a new provider's API.
func (c *Config) Validate(roles Roles) error {
	c.deriveDefaults(roles.Worker)
	found := newMistakes("")
	(&validator{Config: c, mistakes: found, roles: roles}).run()
	return found.err()
}

type validator struct {
	*Config
	*mistakes
	roles Roles
}

func (v *validator) run() {
	v.checkProcess()
	v.checkNATS()
	v.checkProviders()
	v.checkPriceList()
	v.checkPools()
	v.checkModels()
	v.checkPriorities()
	v.checkKeys()
	v.checkPlans()
	v.checkWebhooks()
	v.checkBounds()
}

func (v *validator) checkProcess() {
	local := v.address(keyPath{"listen"}, v.Listen)
	if !local && v.roles.Edge && len(v.Keys) == 0 && v.AdminKey == "" {
		v.add(keyPath{"listen"}, "with no keys anyone may call the edge, so it must listen on loopback: "+
			"use 127.0.0.1, or set admin_key")
	}
	if v.DataDir == "" {
		v.add(keyPath{"data_dir"}, "is empty")
	}
	if v.Database.URL != "" {
		// A URL with no host may name a Unix socket in its query.
		u, err := url.Parse(v.Database.URL)
		if err != nil || u.Opaque != "" || u.Scheme != "postgres" && u.Scheme != "postgresql" {
			v.add(keyPath{"database", "url"}, "must be like postgres://user:password@host:5432/name, "+
				"with special characters percent-encoded; leave it out for SQLite")
		}
	}
	v.oneOf(keyPath{"log", "level"}, v.Log.Level, "debug", "info", "warn", "error")
	v.oneOf(keyPath{"log", "format"}, v.Log.Format, "text", "json")
}

func (v *validator) checkNATS() {
	at, n := keyPath{"nats"}, v.NATS
	if n.URL != "" {
		for server := range strings.SplitSeq(n.URL, ",") {
			server = strings.TrimSpace(server)
			if !strings.Contains(server, "://") {
				server = "nats://" + server
			}
			if _, ok := parseURL(server, "nats", "tls", "ws", "wss"); !ok {
				v.add(at.to("url"), "must be like nats://host:4222, or several of those with commas between")
			}
		}
	}
	if _, ok := parseURL(n.MonitorURL, "http", "https"); n.MonitorURL != "" && !ok {
		v.add(at.to("monitor_url"), "must be like http://host:8222")
	} else if n.MonitorURL != "" && n.URL == "" {
		v.add(at.to("monitor_url"), "goes with nats.url; the embedded server's disk is watched without it")
	}
	if n.Listen != "" && n.Listen != "off" {
		local := v.address(at.to("listen"), n.Listen)
		if !local && n.URL == "" && n.Token == "" && n.Password == "" {
			v.add(at.to("listen"), "beyond loopback the embedded server needs nats.user and nats.password, or nats.token")
		}
	}
	switch {
	case n.Replicas < 1 || n.Replicas > maxReplicas:
		v.add(at.to("replicas"), "must be from 1 to %d", maxReplicas)
	case n.Replicas > 1 && n.URL == "":
		v.add(at.to("replicas"), "more than one needs a cluster in nats.url; the embedded server is a single one")
	}
	if !n.Sync.Always {
		positive(v, at.to("sync"), n.Sync.Interval)
	}
	if (n.User == "") != (n.Password == "") {
		v.add(at.to("password"), "nats.user and nats.password go together")
	}
	if n.Token != "" && n.User != "" {
		v.add(at.to("token"), "give a token or a user, not both")
	}
	if (n.TLS.CertFile == "") != (n.TLS.KeyFile == "") {
		v.add(at.to("tls"), "cert_file and key_file go together")
	}
}

func (v *validator) checkBounds() {
	retry := keyPath{"retry"}
	positive(v, retry.to("max_attempts"), v.Retry.MaxAttempts)
	positive(v, retry.to("base"), v.Retry.Base)
	positive(v, retry.to("cap"), v.Retry.Cap)
	notNegative(v, retry.to("fallback_after"), v.Retry.FallbackAfter)
	if v.Retry.Cap < v.Retry.Base && v.written(retry.to("base")) && v.written(retry.to("cap")) {
		v.add(retry.to("cap"), "is less than retry.base")
	}

	timeouts := keyPath{"timeouts"}
	positive(v, timeouts.to("connect"), v.Timeouts.Connect)
	positive(v, timeouts.to("first_byte"), v.Timeouts.FirstByte)
	positive(v, timeouts.to("silence"), v.Timeouts.Silence)
	positive(v, timeouts.to("call"), v.Timeouts.Call)
	positive(v, timeouts.to("flex"), v.Timeouts.Flex)
	notNegative(v, timeouts.to("shutdown"), v.Timeouts.Shutdown)

	jobs := keyPath{"jobs"}
	if v.Jobs.Lease < minLease {
		v.add(jobs.to("lease"), "must be at least %v", minLease)
	}
	positive(v, jobs.to("expires_in"), v.Jobs.ExpiresIn)
	positive(v, jobs.to("retention"), v.Jobs.Retention)
	positive(v, jobs.to("max_queued"), v.Jobs.MaxQueued)
	notNegative(v, jobs.to("max_queued_per_tenant"), v.Jobs.MaxQueuedPerTenant)
	positive(v, jobs.to("max_body"), v.Jobs.MaxBody)
	positive(v, jobs.to("max_waiters"), v.Jobs.MaxWaiters)
	positive(v, jobs.to("max_lanes"), v.Jobs.MaxLanes)
	positive(v, jobs.to("max_response_ids"), v.Jobs.MaxResponseIDs)

	positive(v, keyPath{"batches", "max_file"}, v.Batches.MaxFile)
	positive(v, keyPath{"batches", "max_lines"}, v.Batches.MaxLines)
	positive(v, keyPath{"batches", "retention"}, v.Batches.Retention)
	positive(v, keyPath{"worker", "max_calls"}, v.Worker.MaxCalls)
	positive(v, keyPath{"usage", "max_buffer"}, v.Usage.MaxBuffer)
	if keep := v.Usage.Retention; keep != 0 && keep < 24*time.Hour {
		v.add(keyPath{"usage", "retention"}, "must be at least 24h, or 0s to keep every record; a record is what keeps its job from being booked twice")
	}

	maxBodies := keyPath{"memory", "max_bodies"}
	notNegative(v, maxBodies, v.Memory.MaxBodies)
	if v.Memory.MaxBodies > 0 && v.Memory.MaxBodies/BodiesPerCall < v.Jobs.MaxBody {
		v.add(maxBodies, "must be at least %d times jobs.max_body, or the largest call cannot fit; raise it, or lower jobs.max_body", BodiesPerCall)
	}
}

type number interface{ ~int | ~int64 | ~float64 }

func positive[N number](v *validator, at keyPath, n N) {
	if n <= 0 {
		v.add(at, "must be above zero")
	}
	notNegative(v, at, n)
}

func notNegative[N number](v *validator, at keyPath, n N) {
	switch f := float64(n); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		v.add(at, "must be a finite number")
	case f < 0:
		v.add(at, "must not be negative")
	}
}

func (v *validator) oneOf(at keyPath, value string, choices ...string) {
	if !slices.Contains(choices, value) {
		v.add(at, "must be one of %s", strings.Join(choices, ", "))
	}
}

// refersTo checks that a name, such as a provider's or a plan's, is defined in its section.
func refersTo[T any](v *validator, at keyPath, kind, name, section string, defined map[string]T) {
	if _, ok := defined[name]; ok || v.unread[section] {
		return
	}
	if len(defined) == 0 {
		v.add(at, "unknown %s %q; there are no %s", kind, name, section)
		return
	}
	v.add(at, "unknown %s %q; known: %s", kind, name, strings.Join(slices.Sorted(maps.Keys(defined)), ", "))
}

// address checks a host:port, and says whether only this machine can reach it.
func (v *validator) address(at keyPath, address string) (loopback bool) {
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		v.add(at, "must be host:port, like 127.0.0.1:8080")
	}
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// parseURL returns no error, since url.Parse's errors quote the URL and any secret in it.
func parseURL(text string, schemes ...string) (*url.URL, bool) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme) {
		return nil, false
	}
	_, err = strconv.ParseUint(u.Port(), 10, 16)
	return u, err == nil || u.Port() == ""
}
