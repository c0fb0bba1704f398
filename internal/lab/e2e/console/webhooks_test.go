package console

import "testing"

// A lag takes minutes to build up, so the page's module is given a status that is made up.
func TestWebhooksThatLagOrWereRemovedAreNamed(t *testing.T) {
	t.Parallel()
	_, sluice := serve(t, "", "")
	p := open(t, sluice.URL)

	said := p.eval(`import("./console/webhooks.js").then(({ webhookNotices }) => webhookNotices({webhooks: [
		{name: "prompt", backlog: 9, oldest_seconds: 1, given_up: 5},
		{name: "slow", backlog: 3000, oldest_seconds: 130, given_up: 1},
		{name: "old", backlog: 2, oldest_seconds: 20, given_up: 0, removed: true},
	]}).filter(Boolean).map((notice) => notice.textContent).join("\n"))`)
	const want = "The webhook slow is behind. Its backlog is 3,000 events, the oldest from 2 min 10 s ago. It will never get 1 event that Sluice gave up.\n" +
		"The webhook old is no longer configured. Its backlog is 2 events, the oldest from 20 s ago. They are given up a day after its removal."
	if said != want {
		t.Errorf("the notices say:\n%s", said)
	}
}
