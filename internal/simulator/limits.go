package simulator

import (
	"math"
	"net/http"
	"strconv"
	"time"
)

// bucket is a token bucket. With no limit it is always full.
type bucket struct {
	perMinute, capacity, level float64
	at                         time.Time
}

func newBucket(perMinute float64, burst time.Duration, now time.Time) bucket {
	capacity := perMinute * burst.Minutes()
	return bucket{perMinute: perMinute, capacity: capacity, level: capacity, at: now}
}

func (b *bucket) refill(now time.Time) {
	b.level = min(b.capacity, b.level+now.Sub(b.at).Minutes()*b.perMinute)
	b.at = now
}

// wait is the time until cost fits. A cost above the capacity fits a full bucket, and leaves a debt.
func (b *bucket) wait(cost float64) time.Duration {
	if b.perMinute == 0 {
		return 0
	}
	lacking := max(0, min(cost, b.capacity)-b.level)
	return time.Duration(lacking / b.perMinute * float64(time.Minute))
}

// busyWait is the hint given to a call that finds no slot, since nobody knows when one frees.
const busyWait = 100 * time.Millisecond

type fault int

const (
	noFault fault = iota
	faultFail
	faultCut
	faultHang
)

// admission says whether a call was accepted, and holds the buckets' state after it.
type admission struct {
	// exceeded names the limit that refused the call. It is empty for an accepted one.
	exceeded         string
	retryAfter       time.Duration
	fault            fault
	requests, tokens bucket
}

// admit charges the call or refuses it. An accepted call holds a slot until release.
func (s *Server) admit(request Request) admission {
	s.mu.Lock()
	defer s.mu.Unlock()
	call := Call{Request: request, At: time.Now(), Tokens: request.PromptTokens + request.MaxTokens}
	s.requests.refill(call.At)
	s.tokens.refill(call.At)

	var a admission
	if s.options.Concurrency > 0 && s.stats.Running >= s.options.Concurrency {
		a.exceeded, a.retryAfter = "concurrency", busyWait
	}
	if wait := s.requests.wait(1); wait > a.retryAfter {
		a.exceeded, a.retryAfter = "requests", wait
	}
	if wait := s.tokens.wait(float64(call.Tokens)); wait > a.retryAfter {
		a.exceeded, a.retryAfter = "tokens", wait
	}

	s.stats.Calls++
	call.Refused = a.exceeded != ""
	if call.Refused {
		s.stats.Refused++
	} else {
		s.charge(call)
		a.fault = s.drawFault()
		if a.fault != noFault {
			s.stats.Faults++
		}
	}
	if s.options.Observer != nil {
		s.options.Observer(call)
	}
	a.requests, a.tokens = s.requests, s.tokens
	return a
}

func (s *Server) charge(call Call) {
	s.requests.level--
	s.tokens.level -= float64(call.Tokens)
	s.stats.Accepted++
	s.stats.InputTokens += call.PromptTokens
	s.stats.ChargedTokens += call.Tokens
	s.stats.Running++
	s.stats.PeakConcurrency = max(s.stats.PeakConcurrency, s.stats.Running)
	if s.stats.Accepted == 1 {
		s.stats.FirstAccepted = call.At
	}
	s.stats.LastAccepted = call.At
}

func (s *Server) release(outputTokens int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.Running--
	s.stats.OutputTokens += outputTokens
}

func (s *Server) drawFault() fault {
	switch draw, o := s.chance.Float64(), &s.options; {
	case draw < o.FailShare:
		return faultFail
	case draw < o.FailShare+o.CutShare:
		return faultCut
	case draw < o.FailShare+o.CutShare+o.HangShare:
		return faultHang
	}
	return noFault
}

// announce writes the rate-limit headers of the route's API.
func (a *admission) announce(header http.Header, route Route) {
	for name, b := range map[string]*bucket{"requests": &a.requests, "tokens": &a.tokens} {
		if b.perMinute == 0 {
			continue
		}
		// Providers report what remains of a whole minute's limit, even if they enforce it over shorter periods.
		limit, remaining := wholeNumber(b.perMinute), wholeNumber(max(0, b.perMinute-(b.capacity-b.level)))
		untilFull := b.wait(b.capacity)
		if route == Messages {
			prefix := "anthropic-ratelimit-" + name
			header.Set(prefix+"-limit", limit)
			header.Set(prefix+"-remaining", remaining)
			header.Set(prefix+"-reset", b.at.Add(untilFull).UTC().Format(time.RFC3339Nano))
			continue
		}
		header.Set("x-ratelimit-limit-"+name, limit)
		header.Set("x-ratelimit-remaining-"+name, remaining)
		header.Set("x-ratelimit-reset-"+name, untilFull.Round(time.Millisecond).String())
	}
}

// refuse answers 429. Both hints round up, so a caller who obeys either is not early.
func (a *admission) refuse(w http.ResponseWriter, route Route) {
	milliseconds := wholeNumber(math.Ceil(float64(a.retryAfter) / float64(time.Millisecond)))
	w.Header().Set("Retry-After", wholeNumber(math.Ceil(a.retryAfter.Seconds())))
	w.Header().Set("retry-after-ms", milliseconds)
	writeError(w, route, rateLimited, "Rate limit reached for "+a.exceeded+". Please try again in "+milliseconds+"ms.")
}

func wholeNumber(n float64) string { return strconv.FormatInt(int64(n), 10) }
