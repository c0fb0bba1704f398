package console

import (
	"net/http"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// takeSecret reads a new key, and closes the dialog that shows it.
func (p *page) takeSecret() string {
	p.t.Helper()
	p.press("#key-form", "Make key")
	p.sees("#new-key-text", "sk-sluice-")
	secret := p.eval("document.getElementById('new-key-text').textContent")
	p.press("#new-key", "Done")
	p.until("!document.body.textContent.includes('sk-sluice-')")
	return secret
}

func TestKeysAreMadeScopedAndRevoked(t *testing.T) {
	t.Parallel()
	provider, sluice := serve(t, "concurrency: 1", "")
	provider.Handle((*testbed.Call).Simulate)
	p := open(t, sluice.URL+"/#keys")
	p.press("#keys-view", "Make a key…")
	p.fill("#key-form", "name", "first")
	p.takeSecret()
	p.sees("#key-list tr", "Admin")
	p.sees("#sign-out", "") // the key has closed the edge, and the page goes on with it
	sluice.Client().Get("/v1/status").Want(http.StatusUnauthorized)

	p.press("#keys-view", "Make a key…")
	for field, value := range map[string]string{"name": "web", "tenant": "acme ", "models": "smart, gpt-*-mini,", "priority": "high", "max_priority": "low", "expires": "2200-01-02T03:04"} {
		p.fill("#key-form", field, value)
	}
	p.press("#key-form", "Make key")
	p.sees("#toast", "Priority is above max_priority")
	p.fill("#key-form", "priority", "low")
	web := sluice.Client().Key(p.takeSecret())
	p.sees("#key-list tr", "Active\tacme")
	p.sees("#key-list tr", "Models: smart, gpt-*-mini · Priority low · Up to priority low")
	p.sees("#key-list tr", "Jan 2, 2200, 03:04")
	web.Model("gpt-5-mini").Chat("hello").Want(http.StatusOK)
	web.Model("gpt-5").Chat("hello").Want(http.StatusForbidden)

	p.press("#key-list tr:first-child", "Revoke…")
	p.sees("#confirm", "Revoke the key “web”?")
	p.press("#confirm", "Revoke key")
	p.sees("#key-list tr", "Revoked\tacme")
	web.Model("smart").Chat("hello").Want(http.StatusUnauthorized)
}
