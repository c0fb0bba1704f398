package config

import (
	"slices"
	"strings"
	"testing"
)

const reloadable = `# a comment
providers:
  main:
    base_url: https://user:SECRET@one.example/SECRET?token=SECRET
    api_key: SECRET-provider
    headers: {X-Token: SECRET}
    limits: {rpm: 60}
admin_key: SECRET-admin
keys: [{key: SECRET-acme, tenant: acme}]
nats: {token: SECRET}
database: {url: "postgres://user:SECRET@host/name"}
`

func parseFrom(t *testing.T, source Source, text string, running *Config) Loaded {
	t.Helper()
	loaded, err := source.Parse([]byte(text), running)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

var everyRole = Source{Path: "sluice.yaml", Roles: AllRoles}

func TestTheDigestFollowsSettingsButNotSecretsOrLayout(t *testing.T) {
	first := parseFrom(t, everyRole, reloadable, nil).Digest
	for name, c := range map[string]struct {
		text string
		same bool
	}{
		"other secrets":          {strings.ReplaceAll(reloadable, "SECRET", "OTHER"), true},
		"a BOM and CRLF":         {"\ufeff" + strings.ReplaceAll(reloadable, "\n", "\r\n"), true},
		"another comment":        {strings.Replace(reloadable, "a comment", "more", 1), true},
		"a restart-only setting": {reloadable + "listen: 127.0.0.1:1\n", true},
		"another host":           {strings.Replace(reloadable, "one.example", "two.example", 1), false},
		"another limit":          {strings.Replace(reloadable, "60", "61", 1), false},
		"another tenant":         {strings.Replace(reloadable, "tenant: acme", "tenant: zeta", 1), false},
		"an empty plan":          {reloadable + "plans: {free: {}}\n", false},
	} {
		if got := parseFrom(t, everyRole, c.text, nil).Digest; (got == first) != c.same {
			t.Errorf("%s: the digest went from %s to %s", name, first, got)
		}
	}
}

func TestEveryRoleGetsTheSameDigest(t *testing.T) {
	t.Setenv("UPSTREAM", "https://one.example")
	text := "providers: {main: {base_url: \"${UPSTREAM}\"}}\nadmin_key: admin\n"
	want := parseFrom(t, everyRole, text, nil).Digest
	for _, roles := range []Roles{{Edge: true}, {Worker: true}, {Recorder: true}} {
		if got := parseFrom(t, Source{Roles: roles}, text, nil).Digest; got != want {
			t.Errorf("%v has %s, want %s", roles.Names(), got, want)
		}
	}
}

func TestRestartOnlySettingsKeepTheirValuesAndAreNamed(t *testing.T) {
	running := parseFrom(t, everyRole, reloadable, nil).Config
	next := parseFrom(t, everyRole, strings.ReplaceAll(reloadable, "SECRET", "OTHER")+`
listen: 127.0.0.1:1
data_dir: elsewhere
jobs: {lease: 1s, max_queued: 10, max_lanes: 3, retention: 1h}
usage: {max_buffer: 1MiB}
log: {format: json, level: debug}
`, running)
	want := []string{"listen", "data_dir", "nats.token", "database.url", "jobs.lease", "jobs.max_queued", "jobs.max_lanes", "usage.max_buffer", "log.format"}
	if !slices.Equal(next.NeedsRestart, want) {
		t.Errorf("named %q, want %q", next.NeedsRestart, want)
	}
	c, jobs := next.Config, running.Jobs
	jobs.Retention = c.Jobs.Retention
	if c.Listen != running.Listen || c.NATS != running.NATS || c.Database != running.Database || c.Jobs != jobs || c.Log.Format != "text" {
		t.Errorf("a running value was lost: %+v", c)
	}
	if c.AdminKey != "OTHER-admin" || c.Log.Level != "debug" || c.Jobs.Retention == running.Jobs.Retention {
		t.Errorf("the rest was not applied: %+v", c)
	}
}

func TestFlagsStillOverrideAReloadedFile(t *testing.T) {
	source := Source{Roles: AllRoles, Listen: "127.0.0.1:2", DataDir: "flagged"}
	running := parseFrom(t, source, reloadable, nil).Config
	next := parseFrom(t, source, reloadable+"listen: 127.0.0.1:1\ndata_dir: elsewhere\n", running)
	if next.Config.Listen != source.Listen || next.Config.DataDir != source.DataDir || next.NeedsRestart != nil {
		t.Errorf("got %s and %s, with %q waiting", next.Config.Listen, next.Config.DataDir, next.NeedsRestart)
	}
}

func TestAReloadCannotOpenAnEdgeBeyondLoopback(t *testing.T) {
	const provider = "providers: {main: {}}\n"
	running := parseFrom(t, everyRole, provider+"listen: 0.0.0.0:8080\nadmin_key: admin\n", nil).Config
	_, err := everyRole.Parse([]byte(provider+"listen: 127.0.0.1:8080\n"), running)
	if err == nil || !strings.Contains(err.Error(), "sluice.yaml:2: listen: with no keys") || !strings.Contains(err.Error(), "0.0.0.0:8080") {
		t.Errorf("got %v", err)
	}
}
