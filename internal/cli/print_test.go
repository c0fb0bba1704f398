package cli

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const (
	hostile        = "a\x1b[2J\u009b31m\r\n\t\x7f\u202e"
	hostileEscaped = `a\x1b[2J\u009b31m\r\n\t\x7f\u202e`
)

func TestTableSpellsOutControlsAndAlignsWideText(t *testing.T) {
	var out strings.Builder
	printer{out: &out}.table([][]string{{"A", "B"}, {"日本", hostile}, {"", "\x9b"}})
	if want := "A     B\n日本  " + hostileEscaped + "\n-     \uFFFD\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestJSONEscapesControlsAndKeepsTheValue(t *testing.T) {
	var out strings.Builder
	testbed.Check(t, "show", printer{out: &out, json: true}.show(hostile, nil))
	var value string
	testbed.Check(t, "decode", json.Unmarshal([]byte(out.String()), &value))
	if value != hostile || strings.ContainsAny(out.String(), "\x1b\u009b\x7f\u202e") {
		t.Errorf("printed %q", out.String())
	}
}

func TestErrorsSpellOutControls(t *testing.T) {
	if got := explain(errors.New(hostile)).Error(); got != hostileEscaped {
		t.Errorf("got %q", got)
	}
}

func TestATerminalGetsAnAnswerWithoutControls(t *testing.T) {
	var out strings.Builder
	w := withoutControls(&out)
	_, err := io.Copy(w, iotest.OneByteReader(strings.NewReader("é\x1b]0;x\a\u009b\r\n\tb")))
	testbed.Check(t, "write", errors.Join(err, w.Close()))
	if want := "é]0;x\n\tb"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestStatusSaysWhyAQuotaStandsStill(t *testing.T) {
	now := time.Now()
	var out strings.Builder
	printer{out: &out}.printStatus(api.Status{At: now, Quotas: []api.QuotaStatus{
		{
			Name: "main/gpt", Limits: api.Limits{TPM: 200000}, Use: api.Limits{TPM: 150000}, Sources: map[string]string{"tpm": "learned"},
			CooldownUntil: new(now.Add(90 * time.Second)),
			Queues:        []api.QueueDepth{{Priority: "high"}, {Priority: "low", Depth: 20000, OldestSeconds: 4.26}},
		},
		{Name: "spare", Paused: true, Outage: &api.Outage{Since: now.Add(-time.Hour), Reason: "no_credit"}, CooldownUntil: new(now.Add(-time.Second))},
	}})
	wantText(t, out.String(),
		"Nothing runs until", "main/gpt tpm 150,000 200,000 75% learned cooling down, 1m30s left",
		"spare rpm 0 any - - paused; down for 1h0m0s (no_credit) QUOTA", "OLDEST main/gpt low 20,000 4.3s")
}

func TestStatusNamesWhatIsNotUp(t *testing.T) {
	now, up := time.Now(), api.Health{State: "up"}
	var out strings.Builder
	printer{out: &out}.printStatus(api.Status{At: now, Providers: []api.ProviderHealth{
		{Name: "main", Health: up, Endpoints: []api.EndpointHealth{
			{Model: "large", Health: api.Health{State: "down", Since: now.Add(-time.Minute), Reason: "provider_error"}, Tenant: "acme"},
			{Model: "small", Health: up},
			{Model: "small", Tier: "flex", Health: up, CooldownUntil: now.Add(time.Minute)},
		}},
		{Name: "spare", Health: api.Health{State: "unknown", Since: now.Add(-time.Hour), Reason: "provider_auth"}},
	}})
	wantText(t, out.String(), "HEALTH main large down for 1m0s (provider_error); only tenant acme has failed main small (flex) cooling down, 1m0s left "+
		"spare (the account) unknown: went down 1h0m0s ago (provider_auth)")
}
