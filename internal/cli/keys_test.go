package cli

import (
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestAKeyWorksUntilItIsRevoked(t *testing.T) {
	admin, _ := serve(t, simulated(t)+"admin_key: the-admin-key\n")
	admin.begin("keys").fails("SLUICE_KEY")
	admin.key = "the-admin-key"
	wantText(t, admin.ok("keys"), "No keys")

	user := admin
	user.key = admin.ok("keys", "create", "--name", "back end", "--tenant", "acme", "--priority", "low", "--max-priority", "high")
	works := func() bool { return user.command("ask", "-m", "small", "hello").Run() == nil }
	testbed.Eventually(t, "the key to work", works)
	user.begin("status").fails("admin")

	table := admin.ok("keys", "list")
	wantText(t, table, "back end acme - low high")
	if strings.Contains(table, strings.TrimSpace(user.key)) {
		t.Errorf("the list shows the secret:\n%s", table)
	}
	admin.ok("keys", "revoke", asJSON[api.KeyList](admin, "keys").Data[0].ID)
	testbed.Eventually(t, "the key to stop working", func() bool { return !works() })
}

func TestATenantsPlanChanges(t *testing.T) {
	sh, _ := serve(t, simulated(t)+`
plans: {free: {budget: {daily_tokens: 1000}}, pro: {budget: {monthly_usd: 50}}}
default_plan: free
`)
	const name = "a/b c?%é"
	wantText(t, sh.ok("tenants", "set", name, "--plan", "pro"), "Tenant: "+name, "Plan: pro", "this month 0 $0.0000 of $50.0000")
	testbed.Eventually(t, "the plan to show", func() bool { return asJSON[api.Tenant](sh, "tenants", "show", name).Plan == "pro" })
	wantText(t, sh.ok("tenants", "set", name, "--reset"), "Plan: free", "today 0 of 1,000")
	sh.begin("tenants", "set", name, "--plan", "gold").fails("gold")
}
