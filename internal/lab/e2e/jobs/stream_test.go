package jobs

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func read(client *testbed.Client, id, lastEventID string) *testbed.Stream {
	return client.With("Last-Event-ID", lastEventID).Stream(http.MethodGet, "/v1/jobs/"+id+"/stream", nil)
}

func TestStreamResumesOnAnotherEdge(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	sluice := testbed.Serve(t, fmt.Sprintf(`
providers:
  openai: {base_url: "%[1]s/v1", limits: {concurrency: 4}}
  anthropic: {api: anthropic, base_url: "%[1]s", limits: {concurrency: 4}}
models: {openai: [{provider: openai}], anthropic: [{provider: anthropic}]}
`, provider.URL))
	client, first := sluice.Client(), sluice.Join("edge")
	const messages = `"max_tokens":99,"messages":[{"role":"user","content":"hi"}]`
	for _, c := range []struct{ url, model, fields string }{
		{testbed.ChatPath, "openai", messages},
		{testbed.ChatPath, "anthropic", messages},
		{"/v1/messages", "anthropic", messages},
		{"/v1/messages", "openai", messages},
		{"/v1/responses", "openai", `"input":"hi"`},
		{"/v1/completions", "openai", `"prompt":"hi"`},
	} {
		job := client.SubmitJob(api.Submission{URL: c.url, Body: fmt.Appendf(nil, `{"model":%q,"stream":true,%s}`, c.model, c.fields)})
		steady, cut := read(client, job.ID, ""), read(first.Client(), job.ID, "")
		call := provider.Next()
		call.Token("one ")
		call.Token("twö\n\n")
		var events []testbed.Event
		for testbed.Text(events) != "one twö\n\n" {
			events = append(events, cut.Next())
		}
		cut.HangUp()
		call.Token("three ")
		resumed := read(client, job.ID, events[len(events)-1].ID)
		resumed.Head().Want(http.StatusOK)
		call.Reply("four")
		events = append(events, resumed.Rest()...)
		equal(t, c.url+" from "+c.model, testbed.Text(events), "one twö\n\nthree four")
		equal(t, "a steady reader has the same events", slices.Equal(steady.Rest(), events), true)
		equal(t, "a late reader has the same events", slices.Equal(read(client, job.ID, "").Rest(), events), true)

		for i, event := range events[:len(events)-1] {
			equal(t, "the same events after "+event.ID, slices.Equal(read(client, job.ID, event.ID).Rest(), events[i+1:]), true)
		}
		read(client, job.ID, events[len(events)-1].ID).Head().Want(http.StatusNoContent)
		equal(t, "the whole answer", client.Result(job.ID).Want(http.StatusOK).Text(), "one twö\n\nthree four")
	}
}

func TestStreamOfACancelledJobEndsInAnError(t *testing.T) {
	sluice, provider := start(t, roomy, "")
	client := sluice.Client()
	job := client.Submit("hi", `"stream":true`)
	reader := read(client, job.ID, "")
	provider.Next().Token("one")
	equal(t, "the text", reader.NextText(), "one")
	for _, id := range []string{"nonsense", "0-0", "999-0"} {
		refused(t, read(client, job.ID, id).Head(), api.InvalidCursor, "Last-Event-ID")
	}
	cancel(client, job.ID)
	last := reader.Rest()
	if len(last) != 1 {
		t.Fatalf("want one error event, got %v", last)
	}
	equal(t, "the error", last[0].Get("error.code").Str, api.JobCancelled.Name)
	read(client, job.ID, last[0].ID).Head().Want(http.StatusNoContent)
}

func TestReaderOfARetriedJobGetsOneAnswer(t *testing.T) {
	sluice, provider := start(t, roomy, "retry: {base: 1ms}\n")
	client := sluice.Client()
	job := client.Submit("hi", `"stream":true`)
	reader := read(client, job.ID, "")
	provider.Next().Status(http.StatusInternalServerError, nil, `{}`)
	provider.Next().Reply("second ", "try")
	equal(t, "the text", testbed.Text(reader.Rest()), "second try")
}

func TestReaderIsToldWhenTheAnswerBeginsAnew(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, roomy)+"jobs: {lease: 2s}\n", testbed.Roles("edge"))
	client, worker := sluice.Client(), sluice.Join("worker")
	job := client.Submit("hi", `"stream":true`)
	reader := read(client, job.ID, "")
	provider.Next().Token("first try")
	var last testbed.Event
	for last.Text() == "" {
		last = reader.Next()
	}
	provider.Handle(func(call *testbed.Call) { call.Reply("second try") })
	worker.Restart()
	client.Wait(job.ID)
	for _, rest := range [][]testbed.Event{reader.Rest(), read(client, job.ID, last.ID).Rest()} {
		if len(rest) != 1 || rest[0].Get("error.code").Str != api.StreamInterrupted.Name {
			t.Errorf("want only the error %s, got %v", api.StreamInterrupted.Name, rest)
		}
	}
	equal(t, "the text from the start", testbed.Text(read(client, job.ID, "").Rest()), "second try")
}
