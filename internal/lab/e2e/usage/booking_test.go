package usage

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestReadsAndReplaysAreChargedOnce(t *testing.T) {
	t.Parallel()
	sluice, _ := serve(t, "")
	client := sluice.Client().With(api.HeaderIdempotencyKey, "once")
	job := client.Submit("hi")
	client.Wait(job.ID)
	for range 3 {
		client.Result(job.ID).Want(http.StatusOK)
	}
	client.Chat("hi").Want(http.StatusOK)
	equal(t, "the replayed job", client.Submit("hi").ID, job.ID)

	// Once a later call is booked, so is all that came before it.
	sluice.Client().Model("unpriced").Chat("hi").Want(http.StatusOK)
	settled(t, client, 2)
	rows := report(client, "group_by=model")
	equal(t, "the job's sums", sumsOf(rows[0]), onBackup(1))
	equal(t, "a model with no price", fmt.Sprint(rows[1].Requests, rows[1].UnpricedRequests, rows[1].CostUSD), "1 1 0")
}

func TestFallbackIsOneRequestAtTheBackupsPrices(t *testing.T) {
	t.Parallel()
	sluice, _ := serve(t, "")
	client := sluice.Client().Model("smart")
	client.Submit("hi")
	settled(t, client, 1)
	rows := report(client, "group_by=provider")
	equal(t, "rows, provider and attempts", fmt.Sprintln(len(rows), *rows[0].Provider, rows[0].Attempts), "1 backup 2\n")
	equal(t, "the sums", sumsOf(rows[0]), onBackup(1))
}

func TestCacheTokensArePricedOnceAtTheirOwnRates(t *testing.T) {
	t.Parallel()
	sluice, provider := serve(t, "")
	const usage = `{"input_tokens":3,"cache_creation_input_tokens":100,"cache_read_input_tokens":1000,"output_tokens":2}`
	const message = `{"id":"m","type":"message","role":"assistant","model":"sonnet","content":[%s],"stop_reason":%s,"usage":` + usage + `}`
	provider.Handle(func(call *testbed.Call) {
		if !call.Stream {
			call.Status(http.StatusOK, nil, fmt.Sprintf(message, `{"type":"text","text":"hi"}`, `"end_turn"`))
			return
		}
		call.Event("message_start", `{"type":"message_start","message":`+fmt.Sprintf(message, "", "null")+`}`)
		call.Event("message_delta", `{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":2}}`)
		call.Event("message_stop", `{"type":"message_stop"}`)
		call.Close()
	})
	client := sluice.Client().Model("claude")
	equal(t, "prompt_tokens", client.Chat("hi").Want(http.StatusOK).Get("usage.prompt_tokens").Int(), 1103)
	events := client.StreamChat("hi", `"stream_options":{"include_usage":true}`).Rest()
	equal(t, "streamed prompt_tokens", events[len(events)-2].Get("usage.prompt_tokens").Int(), 1103)
	row := settled(t, client, 2)
	equal(t, "the sums", sumsOf(row), sums{2, 2 * 1103, 2 * 2, 2 * (3*3 + 100*4 + 1000*1 + 2*15) / 1e6})
	equal(t, "cache reads and writes", fmt.Sprint(row.CacheReadTokens, row.CacheWriteTokens), "2000 200")
}

func TestStreamThatIsCutShortIsBookedWithAnEstimate(t *testing.T) {
	t.Parallel()
	sluice, provider := serve(t, "")
	provider.Handle(nil)
	client := sluice.Client()
	relayFifty := func(stream *testbed.Stream) {
		call := provider.Next()
		for range 50 {
			call.Token("word ")
			equal(t, "the text", stream.NextText(), "word ")
		}
	}
	const prompt = "a prompt of several words"
	held := client.With(api.HeaderFeature, "hung up").StreamChat(prompt)
	relayFifty(held)
	held.HangUp()

	job := client.With(api.HeaderFeature, "kept").Submit(prompt, `"stream":true`)
	relayFifty(client.Stream(http.MethodGet, "/v1/jobs/"+job.ID+"/stream", nil))
	client.Post("/v1/jobs/"+job.ID+"/cancel", nil).Want(http.StatusOK)

	equal(t, "requests", settled(t, client, 2).Requests, 2)
	for _, row := range report(client, "group_by=feature,status") {
		if *row.Status != "cancelled" || row.EstimatedRequests != 1 || row.InputTokens == 0 || row.OutputTokens < 25 || row.OutputTokens > 100 {
			t.Errorf("%s: %s with %+v, want cancelled with about 50 estimated output tokens", *row.Feature, *row.Status, sumsOf(row))
		}
	}
}

func TestStreamIsBookedExactlyThoughItsCallerAsksForNoUsage(t *testing.T) {
	t.Parallel()
	sluice, provider := serve(t, "")
	provider.Handle(nil)
	client := sluice.Client()
	stream := client.StreamChat("hi")
	call := provider.Next()
	call.Reply(strings.Repeat("one long token ", 9), "and ", "two more")
	for _, event := range stream.Rest() {
		if event.Data != "[DONE]" && (event.Get("choices.#").Int() != 1 || event.Get("usage").IsObject()) {
			t.Errorf("the caller got %s", event.Data)
		}
	}
	row := settled(t, client, 1)
	equal(t, "input, output and estimates", fmt.Sprint(row.InputTokens, row.OutputTokens, row.EstimatedRequests), fmt.Sprint(call.PromptTokens, 3, 0))
}
