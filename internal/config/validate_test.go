package config

import (
	"math"
	"strings"
	"testing"
)

func TestEachMistakeIsNamedOnce(t *testing.T) {
	provider := func(settings string) string { return "providers:\n  p: {" + settings + "}\n" }
	for text, want := range map[string]string{
		"":                          "1: providers: at least one provider",
		"just text":                 "1: the file: must be a mapping",
		"providers: [a]":            "1: providers: must be a mapping",
		"providers: {a: {}, b: {}}": "1: models: with several providers",
		"providers:\n  a/b: {}":     `2: providers."a/b": a provider's name`,
		"providers:\n  p:\n    api_key:\u00a0${KEY}\n    api: openai": "3: not valid YAML: the line has a no-break space",
		"providers:\n\tp: {}": "2: not valid YAML",

		provider("limit: {}"):                             "2: providers.p.limit: unknown key",
		provider("api: gemini"):                           "2: providers.p.api: must be one of",
		provider("api: azure"):                            "2: providers.p.base_url: is needed",
		provider("base_url: 'localhost:8000'"):            "2: providers.p.base_url: must be a URL",
		provider("base_url: 'http://localhost:99999'"):    "2: providers.p.base_url: must be a URL",
		provider("api_key: a, api_key_file: b"):           "not both",
		provider("api_key: ${KEY}"):                       `2: not valid YAML: inside { } or [ ], write "${NAME}" in quotes`,
		provider("headers: {a: x, A: y}"):                 "duplicate header",
		provider(`headers: {a: "x\ny"}`):                  "providers.p.headers.a: holds a line break",
		provider("limits: {rpm: -1}"):                     "limits.rpm: must not be negative",
		provider("limits: {rpm: NaN}"):                    "limits.rpm: must be a finite number",
		provider("limits: {rpm: .nan}"):                   "limits.rpm: must be a number",
		provider("limits: {tpm: lots}"):                   "limits.tpm: must be a number",
		provider("limits: {tpm: [1]}"):                    "limits.tpm: must be a single value",
		provider("limits: {concurrency: 1.5}"):            "must be a whole number",
		provider("limits: {concurrency: 1e30}"):           "must be a whole number",
		provider("limits: {burst: 5}"):                    "limits.burst: must be a duration",
		provider("models: {m-4.1: {price: {input: -1}}}"): `providers.p.models."m-4.1".price.input: must not`,
		provider("models: {'m*': {}}"):                    "exact name",

		oneProvider + "listen: a:1\nlisten: b:2\nadmin_key: k":                 "3: listen: duplicate key, first given on line 2",
		oneProvider + "---\nlisten: a:1":                                       "3: a second YAML document",
		oneProvider + "listen: ':8080'":                                        "2: listen: with no keys",
		oneProvider + "usage: {retention: 1h}":                                 "2: usage.retention: must be at least 24h",
		oneProvider + "nats: {listen: '0.0.0.0:4222'}":                         "2: nats.listen: beyond loopback",
		oneProvider + "nats:\n  replicas: 3":                                   "3: nats.replicas: more than one needs",
		oneProvider + "nats: {url: 'nats://a,http://b'}":                       "nats.url: must be like",
		oneProvider + "nats: {sync: never}":                                    "nats.sync: must be a duration",
		oneProvider + "nats: {user: a}":                                        "go together",
		oneProvider + "database: {url: 'mysql://a/b'}":                         "database.url: must be like",
		oneProvider + "models:\n  a:\n    - provider: mian":                    `4: models.a[0].provider: unknown provider "mian"; known: main`,
		oneProvider + "models: {a: []}":                                        "models.a: needs at least one target",
		oneProvider + "models: {a: {provider: main}}":                          "models.a: must be a list",
		oneProvider + "models: {a: [{provider: main, priorities: [top]}]}":     `priorities[0]: unknown priority "top"`,
		oneProvider + "priorities: [{name: a, weight: 1}]":                     `2: priorities: none is named "normal", so default_priority`,
		oneProvider + "priorities: [{name: normal}]":                           "priorities[0].weight: must be above zero",
		oneProvider + "priorities: [{name: normal, weight: 1, max_share: 80}]": "from 0 to 1",
		oneProvider + "priorities: [&p {name: normal, weight: 1}, *p]":         `duplicate priority "normal"`,
		oneProvider + "default_priority: top":                                  `default_priority: unknown priority "top"`,
		oneProvider + "scheduling: fifo":                                       "must be one of weighted, strict",
		oneProvider + "keys:\n  - key: a\n  - key: a":                          "4: keys[1].key: duplicate key: the same as keys[0].key",
		oneProvider + "keys: [{key: a}]\nadmin_key: a":                         "the same as admin_key",
		oneProvider + "keys: [{tenant: a}]":                                    "keys[0].key: is missing",
		oneProvider + "keys: [{key: a, priority: high, max_priority: low}]":    "above the key's max_priority",
		oneProvider + "keys: [{key: a, tenant: b, tenant_header: X-User}]":     "is only for a key with",
		oneProvider + "cors: {origins: ['https://a.example/']}":                "no path or final slash",
		oneProvider + "nats: {url: a, monitor_url: 'a:8222'}":                  "monitor_url: must be like http://",
		oneProvider + "nats: {monitor_url: 'http://a:8222'}":                   "monitor_url: goes with nats.url",
		oneProvider + "plans: {free: {max_stored: -1GiB}}":                     "max_stored: must be a size",
		oneProvider + "default_plan: free":                                     `unknown plan "free"; there are no plans`,
		oneProvider + "plans: {free: {}}\ntenants: {a: {plan: pro}}":           `3: tenants.a.plan: unknown plan "pro"`,
		oneProvider + "plans: {free: {budget: {daily_usd: -1}}}":               "daily_usd: must not be negative",
		oneProvider + "retry: {max_attempts: 0}":                               "must be above zero",
		oneProvider + "retry: {base: 2s, cap: 1s}":                             "less than retry.base",
		oneProvider + "jobs: {lease: 0s}":                                      "jobs.lease: must be at least",
		oneProvider + "jobs: {retention: 7d}":                                  "jobs.retention: must be a duration in ms, s, m or h",
		oneProvider + "jobs: {max_body: '1,5MiB'}":                             "jobs.max_body: must be a size",
		oneProvider + "data_dir: ${DIR:-x}":                                    "with no default",
		oneProvider + "data_dir: !env DIR":                                     "tags are not supported",
	} {
		_, err := parse(text, AllRoles, nil)
		wantMistake(t, err, want)
		if err != nil && strings.Contains(err.Error(), "\n") {
			t.Errorf("one mistake in %q gave several:\n%v", text, err)
		}
	}
}

func TestAllMistakesComeAtOnceInOrder(t *testing.T) {
	_, err := parse("scheduling: x\nproviders:\n  p:\n    limits: {rpm: x}\n    nope: 1\nadmin_key: ${UNSET}\n", AllRoles, nil)
	if err == nil {
		t.Fatal("no error")
	}
	var places []string
	for line := range strings.Lines(err.Error()) {
		places = append(places, strings.Join(strings.Fields(line)[:2], " "))
	}
	equal(t, "the list", places, []string{
		"f.yaml:1: scheduling:", "f.yaml:4: providers.p.limits.rpm:", "f.yaml:5: providers.p.nope:", "f.yaml:6: admin_key:",
	})
}

func TestSoundEdgeCasesPass(t *testing.T) {
	for _, text := range []string{
		"listen: '[::1]:0'", "listen: localhost:80", "nats: {listen: off}", "nats:\nkeys:\n",
		"nats: {listen: '0.0.0.0:4222', token: t}", "nats: {url: 'a:4222, tls://b', replicas: 3}",
		"retry: {cap: 100ms, fallback_after: 0s}", "cors: {origins: ['*', 'http://localhost:3000']}",
		"priorities: [{name: a, weight: 0.5}]\ndefault_priority: a",
	} {
		if _, err := parse(oneProvider+text, AllRoles, nil); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
	if _, err := parse("listen: ':8080'", Roles{Recorder: true}, nil); err != nil {
		t.Errorf("a recorder needs neither keys nor providers: %v", err)
	}
}

func TestValidateChecksChangesMadeInCode(t *testing.T) {
	c := ForSimulated("http://127.0.0.1:1/v1")
	equal(t, "the error", c.Validate(AllRoles), nil)
	c.Listen = "0.0.0.0:8080"
	wantMistake(t, c.Validate(AllRoles), "listen: with no keys")
	equal(t, "a worker's error", c.Validate(Roles{Worker: true}), nil)

	_, err := forUpstream("http://127.0.0.1:1/v1", "", Limits{RPM: math.Inf(1)})
	wantMistake(t, err, "rpm: must be a finite number")
	_, err = forUpstream("", "", Limits{})
	wantMistake(t, err, "is empty")
}
