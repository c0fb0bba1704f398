package dialects

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// startAccounts serves "m" from a pool of two accounts, and "east" and "west" from one each.
func startAccounts(t *testing.T) (*testbed.Client, map[string]*testbed.Provider) {
	t.Parallel()
	accounts := map[string]*testbed.Provider{"east": testbed.NewProvider(t), "west": testbed.NewProvider(t)}
	for _, account := range accounts {
		account.Handle((*testbed.Call).SimulateAll)
	}
	return testbed.Serve(t, fmt.Sprintf(`
providers:
  east: {base_url: %s/v1}
  west: {base_url: %s/v1}
pools:
  fleet: {members: [{provider: east}, {provider: west}]}
models:
  m: [{pool: fleet}]
  east: [{provider: east}]
  west: [{provider: west}]
`, accounts["east"].URL, accounts["west"].URL)).Client().Tenant("acme"), accounts
}

func TestAStoredResponseIsReadAndDeletedAtItsAccountByItsTenant(t *testing.T) {
	acme, accounts := startAccounts(t)
	for name, account := range accounts {
		id := acme.Post(responsesPath, `{"model":"`+name+`","input":"Hi"}`).Want(http.StatusOK).Get("id").Str
		path, counting := responsesPath+"/"+id, `{"model":"m","input":"More","previous_response_id":"`+id+`"}`
		for _, request := range [][3]string{
			{http.MethodGet, path, ""}, {http.MethodGet, path + "/input_items?limit=5", ""}, {http.MethodDelete, path, ""},
			{http.MethodPost, responsesPath + "/input_tokens", counting}, {http.MethodPost, responsesPath + "/compact", counting},
		} {
			method, target, body := request[0], request[1], request[2]
			before := len(account.Seen())
			if code := acme.Tenant("other").Do(method, target, body).Want(http.StatusNotFound).ErrorCode(); code != api.UnknownState.Name {
				t.Errorf("%s %s gave another tenant %s", method, target, code)
			}
			wantServed(t, acme.Do(method, target, body), name, "")
			calls := account.Seen()[before:]
			if len(calls) != 1 || calls[0].Method != method || strings.TrimSuffix(calls[0].Path+"?"+calls[0].Query.Encode(), "?") != target {
				t.Errorf("%s %s became %+v", method, target, calls)
			}
		}
		acme.Get(path + "?stream=true").Want(http.StatusBadRequest)
	}
	acme.Get(responsesPath + "/resp_unknown").Want(http.StatusNotFound)
}

func TestALargeStoredResponseAndAProvidersErrorAreRelayed(t *testing.T) {
	acme, accounts := startAccounts(t)
	path := responsesPath + "/" + acme.Post(responsesPath, `{"model":"east","input":"Hi"}`).Get("id").Str
	for status, answer := range map[int]string{
		http.StatusOK:       `{"image":"` + strings.Repeat("A", 3<<20) + `"}`,
		http.StatusNotFound: `{"error":{"message":"It has expired."}}`,
	} {
		accounts["east"].Handle(func(c *testbed.Call) { c.Status(status, nil, answer) })
		if got := acme.Get(path).Want(status).Body; string(got) != answer {
			t.Errorf("got %d bytes: %.100s", len(got), got)
		}
	}
}

func TestACompactionIsBookedAndStaysWithItsAccountAndTenant(t *testing.T) {
	acme, _ := startAccounts(t)
	compacted := acme.Post(responsesPath+"/compact", `{"model":"west","input":"A long story"}`).Want(http.StatusOK)
	if rows := acme.Usage(1); rows[0].InputTokens != 900 || rows[0].OutputTokens != 30 {
		t.Errorf("booked %+v", rows)
	}
	// Codex leaves out the ids of items.
	next := `{"model":"m","store":false,"input":[` + compacted.Get("output.0.{type,encrypted_content}").Raw + `,{"role":"user","content":"More"}]}`
	for range 10 {
		wantServed(t, acme.Post(responsesPath, next), "west", "")
	}
	acme.Tenant("other").Post(responsesPath, next).Want(http.StatusNotFound)
}

func TestAProviderWithoutResponsesEstimatesTokensAndCannotCompact(t *testing.T) {
	r := start(t)
	const body = `{"model":"translated","input":"Sixteen letters."}`
	if got := string(r.Post(responsesPath+"/input_tokens", body).Want(http.StatusOK).Body); got != `{"object":"response.input_tokens","input_tokens":4}` {
		t.Errorf("got %s", got)
	}
	if message := r.Post(responsesPath+"/compact", body).Want(http.StatusBadRequest).Get("error.message").Str; !strings.Contains(message, "dialects have responses") {
		t.Errorf("the refusal names no cure: %s", message)
	}
	if calls := len(r.local.Seen()) + len(r.claude.Seen()); calls != 0 {
		t.Errorf("%d calls reached a provider", calls)
	}
}
