package config

import (
	"testing"
	"time"
)

func TestQuotas(t *testing.T) {
	c := mustParse(t, `
providers:
  shared:
    limits: {rpm: 10, burst: 3s}
    models:
      org/own: {limits: {tpm: 5}}
      priced: {price: {input: 1}}
  free:
    models: {listed: {}}
models:
  alias: [{provider: free, model: real}]
  exact: [{provider: free}]
  "*": [{provider: free}]
`)
	for _, want := range []struct {
		provider, model, quota string
		fixed                  bool
		limits                 Limits
	}{
		{"shared", "org/own", "shared/org/own", true, Limits{TPM: 5, Burst: 3 * time.Second}},
		{"shared", "priced", "shared", true, Limits{RPM: 10, Burst: 3 * time.Second}},
		{"shared", "other", "shared", true, Limits{RPM: 10, Burst: 3 * time.Second}},
		{"free", "listed", "free/listed", true, Limits{Burst: time.Second}},
		{"free", "real", "free/real", true, Limits{Burst: time.Second}},
		{"free", "exact", "free/exact", true, Limits{Burst: time.Second}},
		{"free", "alias", "free/alias", false, Limits{Burst: time.Second}},
	} {
		quota, fixed := c.Quota(want.provider, want.model)
		provider, limits, ok := c.QuotaLimits(quota)
		equal(t, want.model, []any{quota, fixed, provider, limits, ok}, []any{want.quota, want.fixed, want.provider, want.limits, true})
	}
	equal(t, "the fixed quotas", c.FixedQuotas(), []string{"free/exact", "free/listed", "free/real", "shared", "shared/org/own"})
	_, _, ok := c.QuotaLimits("gone/model")
	equal(t, "an unknown provider has limits", ok, false)
}
