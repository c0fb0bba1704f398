package config

import (
	"fmt"
	"strings"
	"testing"
)

const hookSecret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"

func TestWebhookMistakesAreNamedWithoutTheirSecrets(t *testing.T) {
	const good = "url: 'http://app/SECRET', secret: " + hookSecret
	for entries, want := range map[string]string{
		"{secret: " + hookSecret + "}":                        "webhooks[0].url: must be a URL",
		"{url: 'ftp://a/SECRET', secret: " + hookSecret + "}": "webhooks[0].url: must be a URL",
		"{url: 'http://app'}":                                 "webhooks[0].secret: must be whsec_",
		"{url: 'http://app', secret: SECRET}":                 "webhooks[0].secret: must be whsec_",
		"{url: 'http://app', secret: whsec_SECRETAA}":         "at least 16 random bytes",
		"{url: http://app, whsec_SECRET=}":                    "webhooks[0]: an unknown key",
		"{" + good + ", events: [job.done]}":                  "webhooks[0].events[0]: must be one of job.ended, ",
		"{" + good + ", events: []}":                          "webhooks[0].events: is empty",
		"{" + good + ", tenants: []}":                         "webhooks[0].tenants: is empty",
		"{" + good + ", tenants: ['*']}":                      "takes only names",
		"{" + good + ", max_backlog: -1}":                     "max_backlog: must be from 1",
		"{" + good + ", name: 'a b'}":                         "webhooks[0].name: may hold only",
		"{" + good + ", name: a}, {" + good + ", name: a}":    `webhooks[1].name: duplicate webhook "a"`,
		strings.Repeat("{"+good+"}, ", maxWebhooks+1):         "at most 64",
	} {
		_, err := parse(oneProvider+"webhooks: ["+entries+"]", AllRoles, nil)
		wantMistake(t, err, want)
		if err != nil && strings.Contains(err.Error(), "SECRET") {
			t.Errorf("a secret is in: %v", err)
		}
	}
}

func webhooksOf(t *testing.T, roles Roles, urls ...string) []Webhook {
	t.Helper()
	text, env := oneProvider+"webhooks:\n", map[string]string{}
	for _, url := range urls {
		text += fmt.Sprintf("  - {url: %q, secret: %s}\n", url, hookSecret)
	}
	if roles.Worker {
		env["URL"] = "http://from-the-environment"
	}
	c, err := parse(text, roles, env)
	if err == nil {
		err = c.Validate(roles)
	}
	if err != nil {
		t.Fatal(err)
	}
	return c.Webhooks
}

func TestAWebhooksDefaultNameIsTheSameInEveryRoleAndPlace(t *testing.T) {
	worker := webhooksOf(t, Roles{Worker: true}, "${URL}", "http://u:one@app/a?token=one", "http://app/b", "http://app/b")
	edge := webhooksOf(t, Roles{Edge: true}, "http://app/b", "http://u:two@app/a?token=two", "${URL}")
	for i, w := range edge {
		equal(t, "a name", w.Name, worker[2-i].Name)
		equal(t, "an edge's secrets", w.URL+w.Secret, "")
	}
	equal(t, "a repeated URL's name", worker[3].Name, worker[2].Name+"-2")
	equal(t, "a worker's URL", worker[0].URL, "http://from-the-environment")
}

func TestATenantsWebhookHearsOfProvidersOnlyIfItAsks(t *testing.T) {
	plain, asking := Webhook{Tenants: []string{"acme"}}, Webhook{Tenants: []string{"acme"}, Events: []string{ProviderDown}}
	equal(t, "without asking", plain.Wants(ProviderDown, "") || plain.Wants(ProviderDown, "acme"), false)
	equal(t, "everyone's outage, and its own", asking.Wants(ProviderDown, "") && asking.Wants(ProviderDown, "acme"), true)
	equal(t, "another tenant's", asking.Wants(ProviderDown, "other"), false)
}
