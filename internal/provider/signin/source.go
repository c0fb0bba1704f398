// Package signin gets credentials from a cloud's own credential chain, renews them, and signs requests with them.
//
// Each fetch builds the vendor's chain anew. So a rotated file is read, and one policy decides when to renew.
package signin

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"
)

const (
	// fetchTime bounds a fetch. It is longer than calls wait, so that a slow source still serves later ones.
	fetchTime = 30 * time.Second
	// shortestPause is the least time between fetches, and longestPause the most after one that failed.
	shortestPause, longestPause = time.Second, 30 * time.Second
	// margin is how long before its end a credential is given up, for clocks that differ and requests under way.
	margin = 30 * time.Second
	// assumedLife is for a credential that names no end, such as keys in a file that may be replaced.
	assumedLife = 10 * time.Minute
	// replacePause is the least time between fetches that a provider's refusals cause.
	replacePause = 10 * time.Second
)

// Fetch asks a credential chain. Its error is an *Error.
type Fetch func(context.Context) (*Credential, error)

// Source keeps one account's credential. It fetches only when asked, so it needs no closing.
type Source struct {
	fetch Fetch
	wait  time.Duration
	// Log gets a line when fetches begin to fail, and when they work again. Set it before the first Get.
	Log *slog.Logger

	mu                               sync.Mutex
	current                          *Credential
	renewAt, usableUntil, replacedAt time.Time
	failure                          error
	running                          *flight
}

// flight is one fetch, which all who need it share. Its results are set before done is closed.
type flight struct {
	// giveUpAt is the same for all who wait, so a source that hangs does not hold up each new call in turn.
	giveUpAt   time.Time
	done       chan struct{}
	credential *Credential
	err        error
}

// NewSource returns a Source whose callers wait that long for a fetch. With zero they wait for its end.
func NewSource(fetch Fetch, wait time.Duration) *Source {
	if wait <= 0 {
		wait = fetchTime
	}
	return &Source{fetch: fetch, wait: wait, Log: slog.New(slog.DiscardHandler)}
}

// Get returns a credential that has not lapsed. After half its life, the next is fetched in the background.
func (s *Source) Get(ctx context.Context) (*Credential, error) {
	s.mu.Lock()
	now := wallClock()
	if !now.Before(s.renewAt) {
		s.start()
	}
	current, usable, running, failure := s.current, now.Before(s.usableUntil), s.running, s.failure
	s.mu.Unlock()
	switch {
	case usable:
		return current, nil
	case running == nil:
		return nil, failure
	}
	return running.await(ctx)
}

// Replace reports whether there is another credential than the one that a provider has refused. The refused one
// stays in use until there is, since the refusal may have had another cause.
func (s *Source) Replace(ctx context.Context, refused *Credential) bool {
	s.mu.Lock()
	now, current := wallClock(), s.current
	if current.sameAs(refused) && now.Sub(s.replacedAt) >= replacePause {
		s.replacedAt = now
		s.start()
	}
	running := s.running
	s.mu.Unlock()
	if running == nil || !current.sameAs(refused) {
		return !current.sameAs(refused)
	}
	next, err := running.await(ctx)
	return err == nil && !next.sameAs(refused)
}

// wallClock leaves out the monotonic clock, which stands still while a machine sleeps and its tokens age.
func wallClock() time.Time { return time.Now().Round(0) }

func (s *Source) start() {
	if s.running != nil {
		return
	}
	f := &flight{giveUpAt: time.Now().Add(s.wait), done: make(chan struct{})}
	s.running = f
	go func() {
		f.credential, f.err = s.fetchSafely()
		s.note(f.credential, f.err)
		close(f.done)
	}()
}

func (s *Source) fetchSafely() (credential *Credential, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTime)
	defer cancel()
	defer func() {
		if recover() != nil {
			credential, err = nil, &Error{"the credential library panicked"}
		}
	}()
	credential, err = s.fetch(ctx)
	switch {
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, errSlow
	case err != nil:
		return nil, err
	case !credential.fitsHeaders():
		return nil, &Error{"the credential is empty, or holds a control character"}
	}
	return credential, nil
}

func (s *Source) note(credential *Credential, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, before := wallClock(), s.failure
	s.running, s.failure = nil, err
	if err != nil {
		left := max(0, s.usableUntil.Sub(now))
		s.renewAt = now.Add(min(max(left/4, shortestPause), longestPause))
		if before == nil || before.Error() != err.Error() {
			s.Log.Warn("signing in failed", "cause", err, "credential_left", left.Round(time.Second))
		}
		return
	}
	life := assumedLife
	if !credential.expires.IsZero() {
		// One that seems to have lapsed already is still tried: this machine's clock may be ahead.
		life = max(credential.expires.Sub(now), shortestPause)
	}
	s.current, s.renewAt, s.usableUntil = credential, now.Add(life/2), now.Add(life-min(life/4, margin))
	if before != nil {
		s.Log.Info("signing in works again")
	}
}

func (f *flight) await(ctx context.Context) (*Credential, error) {
	timer := time.NewTimer(time.Until(f.giveUpAt))
	defer timer.Stop()
	select {
	case <-f.done:
		return f.credential, f.err
	case <-timer.C:
	case <-ctx.Done():
	}
	return nil, errSlow
}
