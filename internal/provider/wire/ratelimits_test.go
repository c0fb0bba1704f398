package wire

import (
	"net/http"
	"strings"
	"testing"
)

func TestReadRateLimits(t *testing.T) {
	for _, c := range []struct {
		host, prefix, headers string
		want                  RateLimits
	}{
		{"localhost", "", "", RateLimits{0, 0, 0, 0, 0, -1, -1, -1, -1}},
		{"api.openai.com", "x-ratelimit-", "limit-requests=500 remaining-requests=499 reset-requests=120ms limit-tokens=9000 remaining-tokens=0", RateLimits{500, 0, 9000, 0, 0, 499, 0, -1, -1}},
		{"api.openai.com", "x-ratelimit-", "limit-tokens=9000 remaining-tokens=8 limit-project-tokens=100 remaining-project-tokens=7", RateLimits{0, 0, 100, 0, 0, -1, 7, -1, -1}},
		{"fixed-window", "x-ratelimit-", "limit-requests=3000 remaining-requests=2999 reset-requests=59s", RateLimits{3000, 0, 0, 0, 0, 2999, -1, -1, -1}},
		{"azure", "x-ratelimit-", "limit-requests=-1 remaining-requests=-1 limit-tokens=NaN remaining-tokens=5", RateLimits{0, 0, 0, 0, 0, -1, -1, -1, -1}},
		{"api.groq.com", "x-ratelimit-", "limit-requests=1000 remaining-requests=1000", RateLimits{0, 1000, 0, 0, 0, -1, -1, -1, -1}},
		{"groq-proxy", "x-ratelimit-", "limit-requests=14400 remaining-requests=14370 reset-requests=2m59.56s", RateLimits{0, 14400, 0, 0, 0, -1, -1, -1, -1}},
		{"groq-proxy", "x-ratelimit-", "limit-requests=14400 remaining-requests=14399 reset-requests=6s", RateLimits{0, 14400, 0, 0, 0, -1, -1, -1, -1}},
		{"api.mistral.ai", "x-ratelimit-", "limit-req-minute=60 remaining-req-minute=59 limit-tokens-minute=5000 remaining-tokens-minute=4980 tokens-query-cost=20", RateLimits{60, 0, 5000, 0, 0, 59, 4980, -1, -1}},
		{"api.cerebras.ai", "x-ratelimit-", "limit-requests-day=14400 remaining-requests-day=14399 reset-requests-day=33011.4 limit-tokens-minute=60000 remaining-tokens-minute=59000", RateLimits{0, 14400, 60000, 0, 0, -1, 59000, -1, -1}},
		{"api.cerebras.ai", "x-ratelimit-", "limit-requests-day=14400 limit-requests-minute=30 remaining-requests-minute=29", RateLimits{30, 14400, 0, 0, 0, 29, -1, -1, -1}},
		{"api.anthropic.com", "anthropic-ratelimit-", "requests-limit=50 requests-remaining=49 tokens-limit=38 input-tokens-limit=30 input-tokens-remaining=29 output-tokens-limit=8", RateLimits{50, 0, 0, 30, 8, 49, -1, 29, -1}},
	} {
		header := http.Header{}
		for pair := range strings.FieldsSeq(c.headers) {
			name, value, _ := strings.Cut(pair, "=")
			header.Set(c.prefix+name, value)
		}
		if got := ReadRateLimits(c.host, header); got != c.want {
			t.Errorf("%s %s: got %+v, want %+v", c.host, c.headers, got, c.want)
		}
	}
}
