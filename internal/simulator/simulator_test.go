package simulator

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"
)

const hello = `{"model":"m","messages":[{"role":"user","content":"hello"}]}`

func post(s *Server, route Route, body string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	s.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/v1"+string(route), strings.NewReader(body)))
	return reply
}

func wantStatus(t *testing.T, reply *httptest.ResponseRecorder, status int) {
	t.Helper()
	if reply.Code != status {
		t.Fatalf("status %d, want %d: %s", reply.Code, status, reply.Body)
	}
}

func wantHeaders(t *testing.T, reply *httptest.ResponseRecorder, want map[string]string) {
	t.Helper()
	for name, value := range want {
		if got := reply.Header().Get(name); got != value {
			t.Errorf("%s is %q, want %q", name, got, value)
		}
	}
}

func TestRequestLimitRefusesPastTheBurstAndSaysWhenToReturn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var refused []bool
		s := New(Options{RPM: 120, RateLimitHeaders: true, Observer: func(c Call) { refused = append(refused, c.Refused) }})
		wantHeaders(t, post(s, Chat, hello), map[string]string{
			"x-ratelimit-limit-requests": "120", "x-ratelimit-remaining-requests": "119",
			"x-ratelimit-reset-requests": "500ms", "x-ratelimit-limit-tokens": "",
		})
		wantHeaders(t, post(s, Messages, hello), map[string]string{
			"anthropic-ratelimit-requests-limit": "120", "anthropic-ratelimit-requests-reset": "2000-01-01T00:00:01Z",
		})
		reply := post(s, Chat, hello)
		wantStatus(t, reply, http.StatusTooManyRequests)
		wantHeaders(t, reply, map[string]string{"Retry-After": "1", "retry-after-ms": "500"})
		time.Sleep(499 * time.Millisecond)
		post(s, Chat, hello)
		time.Sleep(time.Millisecond)
		post(s, Chat, hello)
		if want := []bool{false, false, true, true, false}; !slices.Equal(refused, want) {
			t.Errorf("refused %v, want %v", refused, want)
		}
		var stats Stats
		reply = httptest.NewRecorder()
		s.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/stats", nil))
		if err := json.Unmarshal(reply.Body.Bytes(), &stats); err != nil {
			t.Fatal(err)
		}
		if stats.Accepted != 3 || stats.Refused != 2 || stats.InputTokens != 6 || stats.OutputTokens != 48 ||
			stats.LastAccepted.Sub(stats.FirstAccepted) != 500*time.Millisecond {
			t.Errorf("stats are %+v", stats)
		}
	})
}

func TestOversizedCallPassesAFullBucketAndLeavesADebt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Options{TPM: 6000})
		large := `{"prompt":"12345678","max_tokens":298}`
		wantStatus(t, post(s, Completions, large), http.StatusOK)
		wantHeaders(t, post(s, Completions, large), map[string]string{"retry-after-ms": "3000", "x-ratelimit-limit-tokens": ""})
		time.Sleep(3 * time.Second)
		wantStatus(t, post(s, Completions, large), http.StatusOK)
	})
}

func TestConcurrencyLimitCountsCallsUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Options{Concurrency: 2, Latency: time.Second})
		go post(s, Chat, hello)
		go post(s, Chat, hello)
		synctest.Wait()
		wantStatus(t, post(s, Chat, hello), http.StatusTooManyRequests)
		time.Sleep(time.Second)
		synctest.Wait()
		wantStatus(t, post(s, Chat, hello), http.StatusOK)
		if stats := s.Stats(); stats.PeakConcurrency != 2 || stats.Running != 0 {
			t.Errorf("stats are %+v", stats)
		}
	})
}

func TestStreamIsPacedAndHasNoUsageUnasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		s := New(Options{Latency: time.Second, Interval: 100 * time.Millisecond, AnswerTokens: 5})
		body := post(s, Chat, `{"stream":true,"messages":[]}`).Body.String()
		if took := time.Since(start); took != 1400*time.Millisecond {
			t.Errorf("took %v, want 1.4s", took)
		}
		if strings.Contains(body, "usage") || !strings.HasSuffix(body, "data: [DONE]\n\n") {
			t.Errorf("the stream is %s", body)
		}
	})
}

func TestFailuresFollowTheSeed(t *testing.T) {
	failures := func(seed uint64) (which []int) {
		s := New(Options{FailShare: 0.25, Seed: seed})
		for i := range 400 {
			if post(s, Chat, hello).Code == http.StatusInternalServerError {
				which = append(which, i)
			}
		}
		return which
	}
	first := failures(1)
	if len(first) < 70 || len(first) > 130 || !slices.Equal(first, failures(1)) || slices.Equal(first, failures(2)) {
		t.Errorf("%d of 400 failed; want about 100, and the same ones for the same seed only", len(first))
	}
}

func TestCutStreamBreaksAfterSomeText(t *testing.T) {
	reply, err := http.Post(serve(t, Options{CutShare: 1})+"/v1/chat/completions", "", strings.NewReader(`{"stream":true,"messages":[]}`))
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err == nil || !strings.Contains(string(body), Marker) || strings.Contains(string(body), `"stop"`) {
		t.Errorf("read %s, then %v", body, err)
	}
}

func TestHangLastsUntilTheCallerLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := New(Options{HangShare: 1}), time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		defer func() {
			if recover() == nil || time.Since(start) != time.Hour || s.Stats().Running != 0 {
				t.Errorf("ended after %v with %+v", time.Since(start), s.Stats())
			}
		}()
		s.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodPost, string(Chat), strings.NewReader(hello)))
	})
}

func TestBadCallsGetErrorsInTheShapeOfTheirAPI(t *testing.T) {
	for _, c := range []struct {
		key        string
		route      Route
		body       string
		status     int
		path, want string
	}{
		{"", Chat, `{"messages":`, 400, "error.code", "invalid_request"},
		{"", Chat, `{}`, 400, "error.message", "messages is required, as text or a list"},
		{"", Messages, `{"messages":[],"max_tokens":-1}`, 400, "type", "error"},
		{"", Embeddings, `{"input":"a","dimensions":1e9}`, 400, "error.code", "invalid_request"},
		{"", Embeddings, `{"input":[` + strings.Repeat(`"a",`, 2048) + `"a"]}`, 400, "error.message", "input must have at most 2048 items"},
		{"", "/images", hello, 404, "error.code", "unknown_url"},
		{"secret", Chat, hello, 401, "error.code", "invalid_api_key"},
		{"secret", Messages, hello, 401, "error.type", "authentication_error"},
	} {
		reply := post(New(Options{Key: c.key}), c.route, c.body)
		if got := gjson.Get(reply.Body.String(), c.path).Str; reply.Code != c.status || got != c.want {
			t.Errorf("%s %s: %d %s", c.route, c.body, reply.Code, reply.Body)
		}
	}
}

func TestEmbeddingsTakeEveryFormOfInput(t *testing.T) {
	for input, want := range map[string]string{
		`"hello"`: "[1,2]", `["abcd","efgh","i"]`: "[3,3]", `[5,6,7]`: "[1,3]", `[[5,6],[7,8]]`: "[2,4]",
	} {
		body := post(New(Options{}), Embeddings, `{"input":`+input+`}`).Body.String()
		if got := gjson.Get(body, "[data.#,usage.prompt_tokens]").Raw; got != want {
			t.Errorf("%s gives vectors and tokens %s, want %s", input, got, want)
		}
	}
	body := post(New(Options{}), Embeddings, `{"input":"a","dimensions":1,"encoding_format":"base64"}`).Body.String()
	if got := gjson.Get(body, "data.0.embedding").Str; got != "AACAPw==" && got != "AACAvw==" {
		t.Errorf("a unit vector of one dimension is %q, want 1 or -1 as a little-endian float32", got)
	}
}
