package llama

import (
	"net/http"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// result is what an SDK made of one call.
type result struct {
	Status        int
	Text          string
	Input, Output int64
}

// tour is the result of a call to each route, by name.
type tour map[string]result

func TestSDKsGetThroughSluiceWhatTheServerGivesThem(t *testing.T) {
	t.Parallel()
	server := startLlama(t)
	t.Run("Go", func(t *testing.T) {
		sluice := sluiceBefore(t, server)
		compare(t, sluice, goTour(t, server), goTour(t, sluice.URL))
	})
	t.Run("Python", func(t *testing.T) {
		sluice := sluiceBefore(t, server)
		tours := pythonSDKs[[2]tour](t, "tour.py", server, sluice.URL)
		compare(t, sluice, tours[0], tours[1])
	})
}

// compare also checks the ledger against the server's own counts.
func compare(t *testing.T, sluice *testbed.Sluice, direct, through tour) {
	t.Helper()
	const calls, unbooked = 20, 2 // the model lists and token counts are no jobs
	if len(direct) != calls+unbooked || len(through) != len(direct) {
		t.Fatalf("%d direct calls and %d through Sluice, want %d", len(direct), len(through), calls+unbooked)
	}
	var input, output int64
	for name, wanted := range direct {
		if wanted.Text == "" || wanted.Status != http.StatusOK && wanted.Status != http.StatusBadRequest {
			t.Errorf("%s: the server itself gives %+v", name, wanted)
		}
		if name == "refused messages "+viaOpenAI { // a translated refusal starts with Anthropic's words for it
			wanted.Text = "prompt is too long: " + wanted.Text
		}
		if through[name] != wanted {
			t.Errorf("%s: got %+v, and from the server itself %+v", name, through[name], wanted)
		}
		input, output = input+wanted.Input, output+wanted.Output
	}
	booked := sluice.Client().Usage(calls)[0]
	if input == 0 || booked.Requests != calls || booked.InputTokens != input || booked.OutputTokens != output || booked.EstimatedRequests != 0 {
		t.Errorf("the ledger has %+v, want %d requests with %d and %d tokens", booked, calls, input, output)
	}
	t.Logf("%d requests booked, with %d and %d tokens", booked.Requests, booked.InputTokens, booked.OutputTokens)
}
