package wire

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// RateLimits is what a reply's headers say of the account's limits.
type RateLimits struct {
	// A limit is 0 when it is not named.
	RPM, RPD, TPM, InputTPM, OutputTPM float64
	// What remains of the minute's limits is -1 when it is unknown.
	RemainingRequests, RemainingTokens, RemainingInput, RemainingOutput float64
}

// ReadRateLimits reads the headers of a reply from host.
func ReadRateLimits(host string, h http.Header) RateLimits {
	read := func(limitName, remainingName string) (limit, remaining float64) {
		limit = headerNumber(h, limitName)
		if limit <= 0 {
			return 0, -1
		}
		return limit, headerNumber(h, remainingName)
	}
	var r RateLimits
	r.InputTPM, r.RemainingInput = read("Anthropic-Ratelimit-Input-Tokens-Limit", "Anthropic-Ratelimit-Input-Tokens-Remaining")
	r.OutputTPM, r.RemainingOutput = read("Anthropic-Ratelimit-Output-Tokens-Limit", "Anthropic-Ratelimit-Output-Tokens-Remaining")

	r.TPM, r.RemainingTokens = read("X-Ratelimit-Limit-Tokens", "X-Ratelimit-Remaining-Tokens")
	project, left := read("X-Ratelimit-Limit-Project-Tokens", "X-Ratelimit-Remaining-Project-Tokens")
	if project > 0 && (r.TPM == 0 || project < r.TPM) {
		r.TPM, r.RemainingTokens = project, left
	}
	// Anthropic's Tokens headers show whichever limit is tightest now, so they are only a last resort.
	if r.TPM == 0 && r.InputTPM == 0 && r.OutputTPM == 0 {
		r.TPM, r.RemainingTokens = read("Anthropic-Ratelimit-Tokens-Limit", "Anthropic-Ratelimit-Tokens-Remaining")
	}

	r.RPM, r.RemainingRequests = read("X-Ratelimit-Limit-Requests", "X-Ratelimit-Remaining-Requests")
	switch {
	case r.RPM == 0:
		r.RPM, r.RemainingRequests = read("Anthropic-Ratelimit-Requests-Limit", "Anthropic-Ratelimit-Requests-Remaining")
	case strings.HasSuffix(host, ".groq.com") || refillsDaily(r.RPM, r.RemainingRequests, h.Get("X-Ratelimit-Reset-Requests")):
		r.RPD, r.RPM, r.RemainingRequests = r.RPM, 0, -1
	}

	// Mistral and Cerebras name the period in the header.
	if r.TPM == 0 {
		r.TPM, r.RemainingTokens = read("X-Ratelimit-Limit-Tokens-Minute", "X-Ratelimit-Remaining-Tokens-Minute")
	}
	if r.RPM == 0 {
		r.RPM, r.RemainingRequests = read("X-Ratelimit-Limit-Req-Minute", "X-Ratelimit-Remaining-Req-Minute")
	}
	if r.RPM == 0 {
		r.RPM, r.RemainingRequests = read("X-Ratelimit-Limit-Requests-Minute", "X-Ratelimit-Remaining-Requests-Minute")
	}
	if r.RPD == 0 {
		r.RPD = max(0, headerNumber(h, "X-Ratelimit-Limit-Requests-Day"))
	}
	return r
}

// refillsDaily reports whether a limit is per day, judging by its reset time. A limit per minute always resets
// within a minute. So a limit is daily if its reset takes longer, or exactly as long as refilling what was used at
// a daily rate.
func refillsDaily(limit, remaining float64, reset string) bool {
	wait, err := time.ParseDuration(reset)
	if err != nil || remaining < 0 || remaining >= limit {
		return false
	}
	daily := 24 * 60 * 60 * (limit - remaining) / limit
	return math.Abs(wait.Seconds()-daily) < 0.002 || wait > 61*time.Second && wait.Seconds() > daily/2
}

// headerNumber is -1 for a header that is missing, negative or no plausible count.
func headerNumber(h http.Header, canonicalName string) float64 {
	if values := h[canonicalName]; len(values) > 0 {
		if n, err := strconv.ParseFloat(values[0], 64); err == nil && n >= 0 && n < 1e15 {
			return n
		}
	}
	return -1
}
