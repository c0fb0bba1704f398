package health

import (
	"strconv"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// after returns the health after one fault for each letter, which names its tenant.
func after(tenants string) subjects.Health {
	var h subjects.Health
	for i, tenant := range tenants {
		fail(&h, Fault{Job: strconv.Itoa(i), Tenant: string(tenant)}, start)
	}
	return h
}

func TestOneTenantsFaultsTakeAnEndpointDownOnlyForThatTenant(t *testing.T) {
	for faults, want := range map[string]struct{ a, b bool }{
		"aaaaaaaaa":     {},
		"aaaaaaaaaa":    {a: true},
		"bbaaaaaaaa":    {a: true},
		"aaaaaaaaaabb":  {a: true},
		"aaaaaaaaaabcd": {a: true, b: true},
		"ababababab":    {a: true, b: true},
		"cdefghijkl":    {a: true, b: true},
	} {
		h := after(faults)
		if a, b := isDown(h, "a", start), isDown(h, "b", start); a != want.a || b != want.b {
			t.Errorf("after %s it is down for a: %v, and for b: %v", faults, a, b)
		}
	}
}

func TestAnOutageThatNothingTestsBecomesUnknownUntilTheNextFault(t *testing.T) {
	h, later := after("ababababab"), start.Add(time.Minute)
	if isDown(h, "a", later) || h.State(later) != subjects.Unknown {
		t.Fatalf("a minute later it is %s", h.State(later))
	}
	if changed := fail(&h, Fault{Job: "late", Tenant: "a"}, later); !changed || !isDown(h, "b", later) {
		t.Errorf("after one more fault it is %+v", h)
	}
}

func TestAnAmbiguousRefusalIsAThrottleUntilItLasts(t *testing.T) {
	var h subjects.Health
	last := time.Time{}
	for _, step := range []struct {
		at     time.Duration
		lasted bool
	}{{0, false}, {time.Minute, false}, {time.Hour, false}, {time.Hour + 90*time.Second, false}, {time.Hour + 3*time.Minute, true}} {
		now := start.Add(step.at)
		if lasted := refuse(&h, last, now); lasted != step.lasted {
			t.Errorf("at %v lasted is %v", step.at, lasted)
		}
		last = now
	}
	reset(&h, last)
	if refuse(&h, last, last) {
		t.Error("an answer did not end the run of refusals")
	}
}

func TestAnAnswerToAnEarlierCallDoesNotEndACooldown(t *testing.T) {
	var h subjects.Health
	retry := config.Retry{Base: time.Second, Cap: time.Minute}
	coolDown(&h, 5*time.Second, retry, start)
	if coolDown(&h, 0, retry, start.Add(time.Second)) || reset(&h, start.Add(time.Second)) || !h.CooldownUntil.Equal(start.Add(5*time.Second)) {
		t.Errorf("got %+v", h)
	}
	if changed := reset(&h, start.Add(6*time.Second)); !changed || h.Throttles != 0 {
		t.Errorf("after the cool-down an answer left %+v", h)
	}
}

func TestOneTenantsFailedProbesDoNotKeepOthersFromProbing(t *testing.T) {
	h := after("ababababab")
	for probe, tenant := range []string{"a", "a", "a", "b"} {
		fail(&h, Fault{Job: "probe", Tenant: tenant, Probe: true}, start)
		own, others := probeDue(h, tenant), probeDue(h, "c")
		if repeated := probe == 1 || probe == 2; !own.After(start) || others.After(start) == repeated {
			t.Errorf("after probe %d, its tenant waits %v and others %v", probe, own.Sub(start), others.Sub(start))
		}
	}
}
