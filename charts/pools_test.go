package charts_test

import (
	"strings"
	"testing"
	"time"
)

func TestEveryRoleGetsThePools(t *testing.T) {
	r := render(t, everything)
	for _, role := range roles {
		cfg := r.load(t, role)
		pool := cfg.Pools["fleet"]
		if len(pool.Members) != 2 || pool.Affinity() != 0 || pool.Members[0].Key() != "main/gpt-5" || *pool.Members[1].OverflowAfter != 5*time.Second {
			t.Errorf("the %s has %+v", role, pool)
		}
		if targets := cfg.Models["pooled"]; len(targets) != 1 || targets[0].Pool != "fleet" {
			t.Errorf("the %s has the targets %+v", role, targets)
		}
	}
}

func TestAChangeOfPoolsKeepsThePods(t *testing.T) {
	before := render(t, everything)
	for _, change := range []string{
		`config.pools.fleet.members=[{"provider": "main"}]`,
		`config.pools.fleet.affinity_wait="10s"`,
		`config.pools.added={"members": [{"provider": "claude"}]}`,
	} {
		after := render(t, everything, "--set-json", change)
		if got := replaced(t, before, after); len(got) > 0 || before.config(t) == after.config(t) {
			t.Errorf("%s replaces the pods of %v, and the ConfigMap is\n%s", change, got, after.config(t))
		}
	}
}

func TestAMalformedPoolIsRefused(t *testing.T) {
	for _, pool := range []string{
		`{}`, `{"members": []}`, `{"members": ["main"]}`, `{"members": [{"model": "gpt-5"}]}`, `{"members": [{"provider": "main", "weight": 2}]}`,
	} {
		_, err := helm(t, "template", "sluice", "./sluice", "--set-json", "config.pools.fleet="+pool)
		if err == nil || !strings.Contains(err.Error(), "pools") {
			t.Errorf("%s: %v", pool, err)
		}
	}
}
