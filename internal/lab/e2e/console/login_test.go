package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const (
	adminKey  = "admin-key-of-this-test"
	tenantKey = "tenant-key-of-this-test"
	keys      = "admin_key: " + adminKey + "\nkeys: [{key: " + tenantKey + ", tenant: acme}]\n"
)

func (p *page) signIn(key string) {
	p.t.Helper()
	p.fill("#login", "key", key)
	p.keys("\n")
}

func TestOnlyAnAdminKeySignsIn(t *testing.T) {
	t.Parallel()
	_, sluice := serve(t, "concurrency: 1", keys)
	p := open(t, sluice.URL)
	p.signIn("wrong")
	p.sees("#login-error", "wrong")
	p.signIn(tenantKey)
	p.sees("#login-error", "needs an admin key")
	p.signIn(adminKey)
	p.drawn("depth-chart")
	p.do(chromedp.Reload())
	p.sees("#headline", "All quiet")
	if elsewhere := p.eval("[document.cookie, location.href, ...Object.values(localStorage)]"); strings.Contains(elsewhere, adminKey) {
		t.Errorf("the key is kept outside the tab: %s", elsewhere)
	}

	p.press("header", "Sign out")
	p.sees("#login", "Sign in")
	p.until("sessionStorage.length === 0")

	admin := sluice.Client().Key(adminKey)
	key := testbed.Decode[api.Key](admin.Post("/v1/keys", api.Key{Admin: true}), http.StatusCreated)
	p.signIn(key.Secret)
	p.sees("#headline", "All quiet")
	admin.Do(http.MethodDelete, "/v1/keys/"+key.ID, nil).Want(http.StatusOK)
	p.sees("#login-error", "revoked")

	sluice.Kill()
	p.signIn("any text")
	p.sees("#login-error", "The edge does not answer. The key could not be checked, so you are not signed in.")
	p.until("document.getElementById('views').hidden && sessionStorage.length === 0")
}

func TestAnotherOriginCannotActThroughTheLogin(t *testing.T) {
	t.Parallel()
	for name, access := range map[string]string{"signed in": keys, "open": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, sluice := serve(t, "concurrency: 1", access)
			other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprint(w, "<!doctype html><title>Another site</title>")
			}))
			t.Cleanup(other.Close)
			p := open(t, sluice.URL)
			if access != "" {
				p.signIn(adminKey)
			}
			p.sees("#headline", "All quiet")

			p.do(chromedp.Navigate(other.URL))
			p.eval(fmt.Sprintf(`fetch(%q, {method: "POST", mode: "no-cors", credentials: "include", body: "{}"})`, sluice.URL+"/v1/pause"))
			admin := sluice.Client().Key(adminKey)
			if pauses := admin.Status().Pauses; len(pauses) != 0 {
				t.Errorf("the other page paused %v", pauses)
			}
			if refused := admin.Metrics().Sum("sluice_http_requests_total", `route="/v1/pause"`); refused != 1 {
				t.Errorf("%v requests of the other page reached the edge, want 1", refused)
			}
			if policy := admin.Get("/").Header.Get("Content-Security-Policy"); !strings.Contains(policy, "frame-ancestors 'none'") {
				t.Errorf("the other page could frame the console, whose policy is %q", policy)
			}
		})
	}
}
