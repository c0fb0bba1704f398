package provider

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lab/wiretest"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

func TestProvidersErrorsAreJudgedAndRelayedUnchanged(t *testing.T) {
	for _, c := range []struct {
		status int
		detail string
		kind   Kind
		code   string
	}{
		{400, `"message":"Too long", "code":"context_length_exceeded"`, Rejected, CodeRejected},
		{403, `"message":"Your input was flagged","code":403`, Rejected, CodeRejected},
		{413, `"message":"Request too large for model","code":"rate_limit_exceeded"`, Rejected, CodeRejected},
		{429, `"message":"Request too large for gpt: Limit 30000, Requested 30601"`, Rejected, CodeRejected},
		{429, `"message":"Requests to the API have exceeded token rate limit. Please retry after 86400 seconds."`, Rejected, CodeRejected},
		{400, `"message":"Your credit balance is too low: Extra inputs are not permitted"`, Rejected, CodeRejected},
		{429, `"message":"You exceeded your current quota, please check your plan and billing details. limit: 10"`, Throttled, CodeRateLimited},
		{498, `"message":"Full"`, Throttled, CodeRateLimited},
		{408, `"message":"x"`, Faulted, CodeError},
		{409, `"message":"x"`, Faulted, CodeError},
		{529, `"type":"overloaded_error"`, Faulted, CodeError},
		{401, `"message":"x"`, Barred, CodeAuth},
		{403, `"message":"Invalid API key"`, Barred, CodeAuth},
		{400, `"message":"API key not valid. Please pass a valid API key."`, Barred, CodeAuth},
		{402, `"message":"x"`, Barred, CodeNoCredit},
		{429, `"type":"insufficient_quota"`, Barred, CodeNoCredit},
		{429, `"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}`, Barred, CodeNoCredit},
		{429, `"message":"You exceeded your current quota.\n* Quota exceeded, limit: 0, model: x"`, Barred, CodeNoCredit},
		{400, `"message":"Your credit balance is too low to access the API."`, Barred, CodeNoCredit},
	} {
		t.Run(fmt.Sprint(c.status, c.detail), func(t *testing.T) {
			body := `{"error": {` + c.detail + "}}\n"
			client := setup{}.serve(t, reply(c.status, body))
			for _, stream := range []bool{false, true} {
				got := client.Do(t.Context(), chatCall(stream), nil)
				wantVerdict(t, got, c.kind, c.code)
				if got.Status != c.status || string(got.Body) != body || got.Usage != (wire.Usage{}) {
					t.Errorf("got %d %s, %+v", got.Status, got.Body, got.Usage)
				}
			}
		})
	}
}

func TestBadRepliesAreFaults(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		code    string
	}{
		"HTML error":   {reply(502, "<html>Bad gateway</html>"), CodeError},
		"HTML in 200":  {reply(200, "<html>Log in</html>"), CodeBadReply},
		"empty":        {reply(200, ""), CodeBadReply},
		"empty object": {reply(200, "{}"), CodeBadReply},
		"broken JSON":  {reply(200, `{"choices":[`), CodeBadReply},
		"deep JSON":    {reply(200, `{"a":`+strings.Repeat("[", 1<<20)), CodeBadReply},
		"redirect":     {reply(307, "", "Location", elsewhere.URL), CodeBadReply},
		"reset":        {reset(`{"choices":`), CodeUnreachable},
		"short body":   {reply(200, `{"choices":[]}`, "Content-Length", "99"), CodeUnreachable},
	} {
		t.Run(name, func(t *testing.T) {
			client := setup{}.serve(t, c.handler)
			for _, stream := range []bool{false, true} {
				got := client.Do(t.Context(), chatCall(stream), nil)
				wantVerdict(t, got, Faulted, c.code)
				if got.Status != 502 || got.Body != nil {
					t.Errorf("got %d %s", got.Status, got.Body)
				}
			}
		})
	}
}

func TestErrorsTakeTheCallersShape(t *testing.T) {
	for _, c := range []struct {
		api     wire.API
		e       wire.Endpoint
		handler http.HandlerFunc
		status  int
		want    string
	}{
		{wire.Anthropic, wire.Chat, reply(529, `{"type":"error","error":{"type":"overloaded_error","message":"Busy"}}`), 529,
			`{"error":{"message":"Busy","type":"server_error","param":null,"code":"overloaded_error"}}`},
		{wire.OpenAI, wire.Messages, reply(400, `{"error":{"message":"Long","code":"context_length_exceeded"}}`), 400,
			`{"type":"error","error":{"message":"prompt is too long: Long","type":"invalid_request_error","param":null,"code":"context_length_exceeded"}}`},
		{wire.OpenAI, wire.Chat, reply(404, "404 page not found\n"), 404,
			`{"error":{"message":"404 page not found","type":"invalid_request_error","param":null,"code":"provider_rejected"}}`},
		{wire.OpenAI, wire.Chat, reply(200, `{"error":{"code":503,"message":"Down"}}`), 503, `{"error":{"code":503,"message":"Down"}}`},
		{wire.OpenAI, wire.Responses, reply(200, `{"status":"failed","output":[],"error":{"code":"server_error","message":"Oh"}}`), 500,
			`{"error":{"message":"Oh","type":"server_error","param":null,"code":"server_error"}}`},
	} {
		got := speaking(c.api).serve(t, c.handler).Do(t.Context(), Call{Endpoint: c.e, Body: []byte(hello)}, nil)
		wiretest.Equal(t, got.Body, c.want)
		if got.Status != c.status {
			t.Errorf("got status %d, want %d", got.Status, c.status)
		}
	}
}

func TestNoSecretGetsOut(t *testing.T) {
	p := config.Provider{BaseURL: "/hunter2-path/v1?sig=hunter2%2Bquery", Headers: map[string]string{"X-Auth": "Token hunter2-header"}}
	client := setup{provider: p}.serve(t, func(w http.ResponseWriter, r *http.Request) {
		echo := fmt.Sprint(r.URL, r.URL.Query(), r.Header, strings.ReplaceAll(testKey, "/", `\/`))
		reply(401, `{"error":{"message":"`+echo+`"}}`)(w, r)
	})
	echoed := client.Do(t.Context(), chatCall(false), nil)
	if !strings.Contains(string(echoed.Body), "[redacted]") {
		t.Errorf("got %s", echoed.Body)
	}

	gone := httptest.NewServer(nil)
	gone.Close()
	p.BaseURL = strings.Replace(gone.URL, "//", "//me:hunter2@", 1) + p.BaseURL
	client, _ = New("main", p, config.Timeouts{Call: patience}, 1)
	refused := client.Do(t.Context(), chatCall(false), nil)
	wantVerdict(t, refused, Faulted, CodeUnreachable)
	_, err := client.Models(t.Context())

	all := fmt.Sprint(string(echoed.Body), echoed.Message, refused.Message, err)
	if strings.Contains(all, "hunter2") || strings.Contains(all, "0123456789") || strings.Contains(all, "127.0.0.1") {
		t.Errorf("a secret is in %s", all)
	}
}

func TestRetryAfterInEveryForm(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 4, 0, 0, time.UTC)
	for _, c := range []struct {
		headers []string
		text    string // the body and the message alike
		want    time.Duration
	}{
		{nil, "", 0},
		{[]string{"Retry-After", "1.5"}, "try again in 9s", 1500 * time.Millisecond},
		{[]string{"Retry-After", "2", "Retry-After-Ms", "1200"}, "", 1200 * time.Millisecond},
		{[]string{"Retry-After", "Fri, 02 Jan 2026 03:04:07 GMT"}, "", 7 * time.Second},
		{[]string{"Retry-After", "Fri, 02 Jan 2026 05:00:07 GMT", "Date", "Fri, 02 Jan 2026 05:00:00 GMT"}, "", 7 * time.Second},
		{[]string{"Retry-After", "-3"}, "", 0},
		{[]string{"Retry-After", "NaN"}, "", 0},
		{[]string{"Retry-After", "1e99"}, "", longestWait},
		{nil, "Please try again in 1m2.5s.", 62500 * time.Millisecond},
		{nil, "Please try again in 20ms.", 20 * time.Millisecond},
		{nil, "Please retry after 10 seconds.", 10 * time.Second},
		{nil, `{"retryDelay": "34.5s"}`, 34500 * time.Millisecond},
		{nil, `{"quotaId": "RequestsPerDay","retryDelay": "3s"}`, dailyQuotaWait},
		{[]string{"X-Ratelimit-Remaining", "0", "X-Ratelimit-Reset", fmt.Sprint(now.UnixMilli() + 4000)}, "", 4 * time.Second},
		{[]string{"X-Ratelimit-Remaining-Tokens", "0", "X-Ratelimit-Reset-Tokens", "3", "X-Ratelimit-Reset-Requests", "50s"}, "", 3 * time.Second},
		{[]string{"Anthropic-Ratelimit-Requests-Remaining", "0", "Anthropic-Ratelimit-Requests-Reset", "2026-01-02T03:04:05Z"}, "", 5 * time.Second},
	} {
		header := http.Header{}
		for i := 0; i < len(c.headers); i += 2 {
			header.Set(c.headers[i], c.headers[i+1])
		}
		if got := retryAfter(header, []byte(c.text), c.text, true, now); got != c.want {
			t.Errorf("%q %s: got %v, want %v", c.headers, c.text, got, c.want)
		}
	}
	if got := (setup{}).serve(t, reply(429, "", "Retry-After", "3")).Do(t.Context(), chatCall(false), nil); got.RetryAfter != 3*time.Second {
		t.Errorf("a call's result has %v", got.RetryAfter)
	}
}
