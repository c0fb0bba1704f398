package console

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const pooled = `
providers:
  east: {base_url: %s/v1, limits: {concurrency: 1, rpm: 600}}
  west: {base_url: %s/v1, limits: {concurrency: 1}}
pools:
  fleet: {members: [{provider: east}, {provider: west, model: large, overflow_after: 1h}]}
models:
  "*": [{pool: fleet}]
`

func TestOverviewShowsAPoolsMembersAndPausesIt(t *testing.T) {
	t.Parallel()
	browser(t) // skips before anything is started
	east, west := testbed.NewProvider(t), testbed.NewProvider(t)
	sluice := testbed.Serve(t, fmt.Sprintf(pooled, east.URL, west.URL))
	client := sluice.Client()
	for range 4 {
		client.Submit("hello")
	}
	east.Next().Status(http.StatusOK, nil, `{"choices": [{"message": {"role": "assistant", "content": "ok"}}],
		"usage": {"prompt_tokens": 100, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": 80}}}`)
	running := east.Next()

	p := open(t, sluice.URL)
	p.sees("#headline", "All for @fleet, which is at its members' limits: east is at its limit of 1 at a time")
	p.until("/^(⚠ )?2 waiting · Sluice$/.test(document.title)") // on a slow machine, the open call counts as hanging by now
	p.sees("#pools", "2 waiting, the longest for")
	p.sees("#pools tr", "80%")
	p.sees("#pools .meter", "1 / 1")
	p.sees("#pools tr", "overflow")
	p.until("[...document.querySelectorAll('#quotas tbody tr')].map((row) => row.cells[0].innerText + row.cells[3].innerText).join() === 'east0,west0'")

	p.press("#pools .card-heading", "Pause…")
	p.press("#pause-form", "Pause")
	p.sees("#notices", "Paused: provider “@fleet”.")
	p.sees("#headline", "which is paused")
	running.Status(http.StatusUnauthorized, nil, `{"error": {"code": "invalid_api_key"}}`)
	p.sees("#pools td .pill", "Down")
	if strings.Contains(p.eval("document.getElementById('notices').innerText"), "Its queued jobs") {
		t.Error("a member's notice links to its queued jobs, but they are listed under the pool")
	}

	west.Handle((*testbed.Call).Simulate)
	p.press("#pools .card-heading", "Resume")
	p.sees("#pools", "Nothing is waiting")
}
