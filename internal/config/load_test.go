package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

const (
	oneProvider = "providers: {main: {}}\n"

	sample = `# A comment, so that lines are counted across one.
listen: 0.0.0.0:9000
nats: {sync: always}
database:
  url: ${DATABASE}
providers:
  main:
    api_key: ${PROVIDER_KEY}   # another
    headers: {X-Org: "org-${ORG}"}
    models:
      gpt-5:
        limits: {rpm: 500, tpm: 200_000}
        price: {input: 1.25, output: 10, cache_read: 0.125}
  local:
    base_url: http://127.0.0.1:8000/v1
    limits:
      concurrency: ${SLOTS}
      burst: 2s
models:
  smart:
    - {provider: main, model: gpt-5}
    - {provider: local, model: qwen, priorities: [urgent, high]}
  "gpt-*":
    - {provider: main}
  "*":
    - {provider: local}
keys:
  - {key: "${ACME_KEY}", tenant: café, priority: normal, max_priority: high}
admin_key: written-out
jobs: {max_body: 1MiB, max_queued: 15}
`
)

var sampleEnv = map[string]string{
	"DATABASE": "postgres://u:p@127.0.0.1/db", "PROVIDER_KEY": "sk-1\n", "ORG": "7", "SLOTS": "8", "ACME_KEY": "acme-1",
}

func lookup(env map[string]string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		value, ok := env[name]
		return value, ok
	}
}

func parse(text string, roles Roles, env map[string]string) (*Config, error) {
	return Parse("f.yaml", []byte(text), roles, lookup(env))
}

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := parse(text, AllRoles, sampleEnv)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s is %+v, want %+v", what, got, want)
	}
}

func wantMistake(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v\nwant an error with %q", err, want)
	}
}

func TestFileIsReadOverTheDefaults(t *testing.T) {
	c := mustParse(t, sample)
	equal(t, "nats", c.NATS, NATS{Replicas: 1, Sync: Sync{Always: true}})
	equal(t, "main", c.Providers["main"], Provider{
		API: "openai", BaseURL: "https://api.openai.com/v1", APIKey: "sk-1", TokenCounting: CountLarger,
		Headers: map[string]string{"X-Org": "org-7"},
		Models: map[string]Model{"gpt-5": {
			Limits: Limits{RPM: 500, TPM: 200_000},
			Price:  &Price{Input: 1.25, Output: 10, CacheRead: new(0.125)},
		}},
	})
	equal(t, "local's limits", c.Providers["local"].Limits, Limits{Concurrency: 8, Burst: 2 * time.Second})
	equal(t, "local's counting", c.Providers["local"].TokenCounting, CountReserved)
	equal(t, "keys", c.Keys, []Key{{Key: "acme-1", Tenant: "café", Priority: "normal", MaxPriority: "high"}})

	jobs := Default().Jobs
	jobs.MaxBody, jobs.MaxQueued, jobs.MaxQueuedPerTenant = 1<<20, 15, 14
	equal(t, "jobs", c.Jobs, jobs)
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
			return encoded
		}
	}
	for name, save := range map[string]func(string) string{
		"BOM":      func(text string) string { return "\uFEFF" + text },
		"CRLF":     func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"UTF-16LE": utf16(unicode.LittleEndian),
		"UTF-16BE": utf16(unicode.BigEndian),
	} {
		equal(t, name, mustParse(t, save(sample)), mustParse(t, sample))
		_, err := parse(save(sample+"oops: 1\n"), AllRoles, sampleEnv)
		wantMistake(t, err, "f.yaml:31: oops: unknown key")
	}
	equal(t, "a marked document", mustParse(t, "# top\n---\n"+sample+"\n\n...\n"), mustParse(t, sample))
}

func TestAnchorsAndMerges(t *testing.T) {
	c := mustParse(t, `
providers:
  a: &usual
    limits: &limits {rpm: 5}
    api: anthropic
  b:
    <<: *usual
    api: openai
    models: {1.10: {limits: *limits}}
`)
	b := c.Providers["b"]
	equal(t, "b", []any{b.API, b.Limits.RPM, b.Models["1.10"].Limits.RPM}, []any{"openai", 5.0, 5.0})
}

func TestColonsInsideBraces(t *testing.T) {
	c := mustParse(t, `
providers: {p: {base_url: http://127.0.0.1:11434/v1, models: {"llama3:8b": {}}}}
models: {a: [{provider: p, model: llama3:8b}, {model: ft:gpt-4o:acme::1, provider: p}]}
nats: {listen: 127.0.0.1:4333}
`)
	equal(t, "base_url", c.Providers["p"].BaseURL, "http://127.0.0.1:11434/v1")
	equal(t, "the targets", route(c, "a", "low"), "p:llama3:8b p:ft:gpt-4o:acme::1")
	equal(t, "nats.listen", c.NATS.Listen, "127.0.0.1:4333")
}

func TestOversizedFilesAreRefused(t *testing.T) {
	aliases := "providers:\n  p0: &p0 {api: openai}\n"
	for i := range 40 {
		aliases += fmt.Sprintf("  p%d: &p%d {<<: [*p%d, *p%d]}\n", i+1, i+1, i, i)
	}
	for text, want := range map[string]string{
		strings.Repeat("#", maxFileSize+1):     "larger than 4 MiB",
		"keys: " + strings.Repeat("[", 10_000): "nested more than",
		strings.Repeat("- ", 10_000) + "x":     "nested more than",
		aliases:                                "once its aliases are followed",
		"providers: &self {a: {<<: *self}}":    "no anchor before it",
	} {
		_, err := parse(text, AllRoles, nil)
		wantMistake(t, err, want)
	}
}

func TestDamagedFilesAreReadOrRefusedByLine(t *testing.T) {
	located := regexp.MustCompile(`^f\.yaml:\d+: `)
	scraps := []string{"", "\n", ":", "- ", "&a ", "*a", "<<: ", "? ", "!!str ", "!x ", "[", "{", "}", "|", `"`, "\t", "~", "---\n", "${", "\x00"}
	rapid.Check(t, func(t *rapid.T) {
		text := sample
		for range rapid.IntRange(1, 3).Draw(t, "edits") {
			from := rapid.IntRange(0, len(text)).Draw(t, "from")
			to := min(from+rapid.IntRange(0, 20).Draw(t, "cut"), len(text))
			text = text[:from] + rapid.SampledFrom(scraps).Draw(t, "scrap") + text[to:]
		}
		if _, err := parse(text, AllRoles, sampleEnv); err != nil && !located.MatchString(err.Error()) {
			t.Fatalf("no line in %v", err)
		}
	})
}

func TestLoadNamesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sluice.yaml")
	_, err := Load(path, AllRoles)
	wantMistake(t, err, path)

	if err := os.WriteFile(path, []byte(oneProvider+"listen: 80\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err = Load(path, AllRoles)
	wantMistake(t, err, path+":2: listen: must be host:port")
}

func TestManualNamesEveryKeyAndItsExamplesLoad(t *testing.T) {
	manual, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	var visit func(reflect.Type)
	visit = func(typ reflect.Type) {
		switch typ.Kind() {
		case reflect.Map, reflect.Slice, reflect.Pointer:
			visit(typ.Elem())
		case reflect.Struct:
			for field := range typ.Fields() {
				key := field.Tag.Get("yaml")
				if key != "" && !regexp.MustCompile("[`.]"+key+"[`.]").Match(manual) {
					t.Errorf("the manual lacks %s's %s", typ.Name(), key)
				}
				visit(field.Type)
			}
		}
	}
	visit(reflect.TypeFor[Config]())

	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(manual), -1)
	if len(examples) == 0 {
		t.Error("the manual has no examples")
	}
	for _, example := range examples {
		text := example[1]
		if !strings.Contains(text, "providers:") {
			text += oneProvider
		}
		if _, err := parse(text, Roles{}, nil); err != nil {
			t.Errorf("%s\n%v", text, err)
		}
	}
}
