package cli

import (
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestAPauseShowsInStatusUntilItIsLifted(t *testing.T) {
	sh, sluice := serve(t, simulated(t))
	scope := []string{"--provider", "main", "--tenant", "acme", "--priority", "low"}
	const paused = "Paused: provider main, tenant acme, priority low"
	wantText(t, sh.ok(append([]string{"pause"}, scope...)...), paused)
	job := sluice.Client().Tenant("acme").Priority("low").Submit("hello")
	testbed.Eventually(t, "the job to be counted", func() bool { return sluice.Client().Depth() == 1 })
	wantText(t, sh.ok("status"), "main rpm 0 60,000 0% config ok", "main low 1", paused)

	wantText(t, sh.ok(append([]string{"resume"}, scope...)...), "Nothing is paused")
	sh.ok("jobs", "wait", job.ID)
	sh.begin("pause", "--priority", "vip").fails("vip")
}

func TestLimitsChangeAndReturn(t *testing.T) {
	sh, _ := serve(t, simulated(t))
	changed := asJSON[api.QuotaStatus](sh, strings.Fields(
		"limits main --rpm 1.5 --tpm 2e3 --input-tpm 3 --output-tpm 4 --rpd 5 --concurrency 6 --burst 7s")...)
	want := api.Limits{RPM: 1.5, TPM: 2000, InputTPM: 3, OutputTPM: 4, RPD: 5, Concurrency: 6, BurstSeconds: 7}
	if changed.Limits != want {
		t.Errorf("got %+v, want %+v", changed.Limits, want)
	}
	wantText(t, sh.ok("limits"), "main rpm 0 1.5 0% override", "main burst - 7s")
	wantText(t, sh.ok("limits", "main", "--rpm", "0"), "main rpm 0 60,000 0% config", "main tpm 0 2,000 0% override")
	sh.ok("limits", "main", "--reset")
	if table := sh.ok("limits", "main"); len(lines(table)) != 2 {
		t.Errorf("after a reset:\n%s", table)
	}
	sh.begin("limits", "mian").fails("mian", "[main]")
	sh.begin("limits", "mian", "--rpm", "5").fails("mian")
}
