package config

import (
	"strings"
	"testing"
)

func TestRoleReadsAndKeepsOnlyItsSecrets(t *testing.T) {
	for list, needs := range map[string][]string{
		"worker":   {"PROVIDER_KEY", "ORG", "SLOTS"},
		"edge":     {"ACME_KEY", "DATABASE", "SLOTS"},
		"recorder": {"DATABASE", "SLOTS"},
		"":         {"SLOTS"},
	} {
		roles, _ := ParseRoles(list)
		env := map[string]string{}
		for _, name := range needs {
			env[name] = sampleEnv[name]
		}
		c, err := parse(sample, roles, env)
		if err != nil {
			t.Fatalf("%s: %v", list, err)
		}
		equal(t, list+"'s second check", c.Validate(roles), nil)
		main := c.Providers["main"]
		equal(t, list+" has a provider's secrets", main.APIKey+main.BaseURL+main.Headers["X-Org"] != "", roles.Worker)
		equal(t, list+" has keys", c.AdminKey != "" || len(c.Keys) > 0, roles.Edge)
		equal(t, list+" has the database", c.Database.URL != "", roles.Edge || roles.Recorder)

		for _, name := range needs {
			delete(env, name)
			_, err := parse(sample, roles, env)
			wantMistake(t, err, "the environment variable "+name+" is not set")
			env[name] = sampleEnv[name]
		}
	}
}

func TestCheckNeedsNoSecretButChecksThoseWrittenOut(t *testing.T) {
	_, err := parse("nats:\n  url: ${N}\n  replicas: 3\nproviders:\n  p:\n    base_url: ${U}\n", Roles{}, nil)
	equal(t, "the error", err, nil)
	_, err = parse("providers: {p: {base_url: nope}}", Roles{}, nil)
	wantMistake(t, err, "base_url: must be a URL")
}

func TestVariableIsOnlyEverAValue(t *testing.T) {
	const value = `x", listen: [${OTHER} # $${`
	c, err := parse(oneProvider+"admin_key: \"${K}\"\ndata_dir: a$b$${c}", AllRoles, map[string]string{"K": value})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "admin_key", c.AdminKey, value)
	equal(t, "data_dir", c.DataDir, "a$b${c}")
}

func TestEmptyVariableNeverOpensTheEdgeOrRedirectsAKey(t *testing.T) {
	for _, text := range []string{
		oneProvider + "admin_key: ${K}", oneProvider + `keys: [{key: "${K}"}]`, `providers: {p: {base_url: "${K}"}}`,
	} {
		_, err := parse(text, AllRoles, map[string]string{"K": ""})
		wantMistake(t, err, "empty")
	}
}

func TestErrorsQuoteNoSecret(t *testing.T) {
	for _, text := range []string{
		"providers: {p: {base_url: 'http://u:SECRET@a b/'}}",
		"providers: {p: {api_key: [SECRET]}}",
		"providers:\n  p:\n    api_key:SECRET\n    api: openai",
		"providers: {p: {api_key SECRET}}",
		"providers:\n  p:\n    headers:\n      Authorization:SECRET: x",
		"providers: {p: {api_key: SECRET, api_key: SECRET}}",
		"providers: {p: {api_key: \"SECRET}}",
		"providers: {p: {limits: {rpm: '${K}'}}}",
		oneProvider + "admin_key: *SECRET",
		oneProvider + "admin_key: |SECRET",
		oneProvider + "admin_key: >SECRET\n",
		oneProvider + "admin_key: @SECRET",
		oneProvider + "admin_key: !SECRET x",
		oneProvider + "admin_key: SECRET\n  x: [",
		oneProvider + "keys: [SECRET]",
		oneProvider + "keys: [{SECRET: acme}]",
		oneProvider + "keys: [{key: SECRET}, {key: SECRET}]",
		oneProvider + "database: {url: 'postgres://u:SECRET%@a/b'}",
		oneProvider + "nats: {url: 'http://SECRET@a'}",
	} {
		_, err := parse(text, AllRoles, map[string]string{"K": "SECRET"})
		if err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s\ngave %v", text, err)
		}
	}
}

func TestParseRoles(t *testing.T) {
	roles, err := ParseRoles("edge, recorder")
	equal(t, "the result", []any{roles, err}, []any{Roles{Edge: true, Recorder: true}, nil})
	_, err = ParseRoles("edge,workers")
	wantMistake(t, err, `unknown role "workers"`)
}
