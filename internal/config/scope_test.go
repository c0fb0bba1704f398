package config

import (
	"strings"
	"testing"
	"time"
)

func TestAScopeAllowsItsNamesAndPatterns(t *testing.T) {
	c := mustParse(t, oneProvider+`keys: [{key: a, models: [smart, "gpt-*-mini"], expires_at: 2030-01-02T03:04:05+01:00}, {key: b}]`)
	equal(t, "the expiry", c.Keys[0].ExpiresAt.UTC(), time.Date(2030, 1, 2, 2, 4, 5, 0, time.UTC))
	for model, want := range map[string]bool{
		"smart": true, "gpt-5-mini": true,
		"smarter": false, "Smart": false, "main/smart": false, "gpt-5": false, "gpt-mini": false, "gpt-5\x00-mini": false, "": false,
	} {
		equal(t, model, c.Keys[0].Models.Allows(model), want)
		equal(t, model+" with no scope", c.Keys[1].Models.Allows(model), true)
	}
}

func TestMistakesInScopesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"keys: [{key: a, models: []}]":         "keys[0].models: needs at least one",
		"keys: [{key: a, models: smart}]":      "keys[0].models: must be a list",
		"keys: [{key: a, expires_at: friday}]": "keys[0].expires_at: must be a time",
		`plans: {free: {models: [""]}}`:        "plans.free.models: must have names of 1 to 512 bytes",
	} {
		if _, err := parse(oneProvider+text, AllRoles, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
