package console

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

const troubled = `
providers:
  stuck: {base_url: %s/v1, limits: {concurrency: 2}}
  gone: {base_url: "http://%s/v1", limits: {concurrency: 2}}
models:
  slow: [{provider: stuck}]
  small: [{provider: gone}]
webhooks: [{name: billing, url: %q, secret: whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE=, events: [job.ended]}]
retry: {base: 20h, cap: 20h}
`

// A call counts as hanging only after ten seconds, so the test looks at the other provider meanwhile.
func TestCallsThatFailOrHangAreShownBeforeAnyOutage(t *testing.T) {
	t.Parallel()
	browser(t) // skips before anything is started
	stuck, address := testbed.NewProvider(t), testbed.FreeAddress(t)
	receiver := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(receiver.Close)
	sluice := testbed.Serve(t, fmt.Sprintf(troubled, stuck.URL, address, receiver.URL))
	client := sluice.Client()
	for range 3 {
		client.Model("slow").Submit("hello")
		client.Model("small").Submit("hello")
	}

	p := open(t, sluice.URL)
	p.sees("#notices", "Calls to gone are failing, since")
	p.sees("#notices", "3 calls in a row. It cannot be reached. Last error, for small,")
	p.sees("#notices", "the connection was refused")
	p.sees("#quotas tr", "gone\tFailing")
	p.sees("#headline", "3 for gone, which is waiting to try them again")
	p.until("document.title.startsWith('⚠')")
	saysToo(t, sluice, "gone (the account) failing for", "Last error for small,", "the connection was refused")

	client.Post("/v1/jobs/cancel?provider=gone", nil).Want(http.StatusOK)
	p.refresh()
	p.sees("#notices", "Nothing has tried")
	p.press("#notices", "Try now")
	p.sees("#toast", "It still fails. Provider gone cannot be reached")
	command := testbed.Start(t, nil, testbed.Binary(t), "probe", "gone", "--url", sluice.URL)
	if command.ExitCode() != 1 || !strings.Contains(command.Logs(), "cannot be reached") {
		t.Errorf("sluice probe said: %s", command.Logs())
	}
	listener, err := net.Listen("tcp", address)
	testbed.Check(t, "bring the provider back", err)
	back := &http.Server{Handler: simulator.New(simulator.Options{})}
	go back.Serve(listener) //nolint:errcheck // it ends with Close
	defer back.Close()
	p.press("#notices", "Try now")
	p.sees("#toast", "gone answers again")
	p.until("!document.getElementById('notices').innerText.includes('gone')")
	testbed.Eventually(t, "the probe to be booked", func() bool {
		return client.Get("/v1/usage?group_by=feature").Get(`data.#(feature=="probe").output_tokens`).Int() > 0
	})
	if again := testbed.Decode[api.Probed](client.Post("/v1/probe", api.Probe{Provider: "gone"}), http.StatusOK); again.Called || !again.Up {
		t.Errorf("a probe of a provider that is well gave %+v", again)
	}

	p.sees("#notices", "The webhook billing has been failing for")
	p.sees("#notices", "Its backlog is 3 events, the oldest from")
	p.sees("#notices", "2 calls to slow at stuck are hanging. The oldest has had no reply for")
	p.sees("#quotas tr", "stuck\tHanging")
	saysToo(t, sluice, "stuck slow 2 calls hanging, the oldest for")
	stuck.Handle((*testbed.Call).Simulate)
	stuck.Next().Reply("at last")
	stuck.Next().Reply("at last")
	p.refresh()
	p.sees("#quotas tr", "stuck\tFlowing")
}
