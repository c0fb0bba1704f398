package provider

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"time"
)

const (
	longestWait = 24 * time.Hour
	// dailyQuotaWait is the least wait once a daily quota is spent. Gemini suggests only seconds in that case.
	dailyQuotaWait = time.Hour
)

var (
	retryDelay    = regexp.MustCompile(`"retryDelay"\s*:\s*"([0-9.]+s)"`)
	dailyQuota    = regexp.MustCompile(`"quotaId"\s*:\s*"[^"]*(PerDay|Daily)`)
	waitInMessage = regexp.MustCompile(`(?i)(?:try again|retry) (?:in|after) ((?:[0-9.]+(?:ms|h|m|s))+\b|[0-9.]+ second)`)
)

// retryAfter finds the wait that a provider asks for, the most exact form first. It is 0 if there is none.
func retryAfter(h http.Header, body []byte, message string, throttled bool, now time.Time) time.Duration {
	// A date is measured against the provider's own clock where that is known.
	if sent, err := http.ParseTime(h.Get("Date")); err == nil && now.Sub(sent).Abs() > 2*time.Second {
		now = sent
	}
	wait := cmp.Or(number(h.Get("Retry-After-Ms"), time.Millisecond), parseWait(h.Get("Retry-After"), now))
	switch {
	case !throttled:
	case dailyQuota.Match(body):
		wait = max(wait, dailyQuotaWait)
	case wait == 0:
		wait = cmp.Or(waitInBody(body, message), untilReset(h, now))
	}
	return min(wait, longestWait)
}

func waitInBody(body []byte, message string) time.Duration {
	if match := retryDelay.FindSubmatch(body); match != nil {
		return parseWait(string(match[1]), time.Time{})
	}
	if match := waitInMessage.FindStringSubmatch(message); match != nil {
		return parseWait(secondsWord.ReplaceAllString(match[1], "s"), time.Time{})
	}
	return 0
}

var secondsWord = regexp.MustCompile(`(?i) second$`)

// untilReset is the time until the limits that are used up are full again. That is longer than the
// wait for one more call, so it is the last resort, and at most a minute.
func untilReset(h http.Header, now time.Time) time.Duration {
	var wait time.Duration
	consider := func(remaining, reset string) {
		if h.Get(remaining) == "0" {
			wait = max(wait, parseWait(h.Get(reset), now))
		}
	}
	for _, limit := range [...]string{"", "-Requests", "-Tokens", "-Input-Tokens", "-Output-Tokens"} {
		consider("X-Ratelimit-Remaining"+limit, "X-Ratelimit-Reset"+limit)
		consider("Anthropic-Ratelimit"+limit+"-Remaining", "Anthropic-Ratelimit"+limit+"-Reset")
	}
	return min(wait, time.Minute)
}

// parseWait reads seconds, a Unix time in seconds or milliseconds, a duration or a date.
func parseWait(text string, now time.Time) time.Duration {
	const unixSeconds, unixMillis = 1e9, 1e12
	n, err := strconv.ParseFloat(text, 64)
	switch {
	case err == nil && n >= unixMillis && n < 10*unixMillis:
		return max(0, time.UnixMilli(int64(n)).Sub(now))
	case err == nil && n >= unixSeconds && n < 10*unixSeconds:
		return max(0, time.Unix(int64(n), 0).Sub(now))
	case err == nil:
		return number(text, time.Second)
	}
	if wait, err := time.ParseDuration(text); err == nil {
		return max(0, wait)
	}
	if at, err := http.ParseTime(text); err == nil {
		return max(0, at.Sub(now))
	}
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return max(0, at.Sub(now))
	}
	return 0
}

func number(text string, unit time.Duration) time.Duration {
	if n, err := strconv.ParseFloat(text, 64); err == nil && n > 0 {
		return time.Duration(min(n*float64(unit), float64(longestWait)))
	}
	return 0
}
