package signin

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// service gives out the tokens "1", "2" and so on, each for an hour.
type service struct {
	fetches atomic.Int32
	delay   atomic.Int64
	broken  atomic.Bool
}

func (s *service) fetch(ctx context.Context) (*Credential, error) {
	number := s.fetches.Add(1)
	select {
	case <-time.After(time.Duration(s.delay.Load())):
	case <-ctx.Done():
		return nil, errNotFound
	}
	if s.broken.Load() {
		return nil, errNotFound
	}
	return &Credential{token: strconv.Itoa(int(number)), expires: time.Now().Add(time.Hour)}, nil
}

func wantToken(t *testing.T, source *Source, want string, wait time.Duration) {
	t.Helper()
	start := time.Now()
	credential, err := source.Get(t.Context())
	got := ""
	if err == nil {
		got = credential.token
	}
	if got != want || time.Since(start) != wait {
		t.Errorf("got %q (%v) after %v, want %q after %v", got, err, time.Since(start), want, wait)
	}
	synctest.Wait()
}

func TestCallsShareAFetchAndNoneWaitsForARenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tokens service
		tokens.delay.Store(int64(time.Second))
		source := NewSource(tokens.fetch, 10*time.Second)
		var calls sync.WaitGroup
		for range 100 {
			calls.Go(func() { _, _ = source.Get(t.Context()) })
		}
		calls.Wait()
		time.Sleep(29 * time.Minute)
		wantToken(t, source, "1", 0)
		time.Sleep(2 * time.Minute)
		wantToken(t, source, "1", 0)
		time.Sleep(2 * time.Second)
		wantToken(t, source, "2", 0)
		time.Sleep(time.Hour - margin) // idle until just before its end
		wantToken(t, source, "3", time.Second)
	})
}

func TestATokenOutlastsItsServicesOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tokens service
		var log bytes.Buffer
		source := NewSource(tokens.fetch, 10*time.Second)
		source.Log = slog.New(slog.NewTextHandler(&log, nil))
		wantToken(t, source, "1", 0)
		tokens.broken.Store(true)
		for range 59 * 60 {
			time.Sleep(time.Second)
			wantToken(t, source, "1", 0)
		}
		time.Sleep(time.Minute)
		before := tokens.fetches.Load()
		for range 100 {
			wantToken(t, source, "", 0)
		}
		if after := tokens.fetches.Load(); before > 70 || after != before+1 {
			t.Errorf("%d fetches during the outage, and %d for a burst of calls", before, after-before)
		}
		tokens.broken.Store(false)
		time.Sleep(shortestPause)
		wantToken(t, source, strconv.Itoa(int(before+2)), 0)
		if strings.Count(log.String(), "\n") != 2 {
			t.Errorf("want a line for the failure and one for its end:\n%s", &log)
		}
	})
}

func TestASlowSourceHoldsUpOnlyTheFirstCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tokens service
		tokens.delay.Store(int64(20 * time.Second))
		source := NewSource(tokens.fetch, 10*time.Second)
		wantToken(t, source, "", 10*time.Second)
		wantToken(t, source, "", 0)
		time.Sleep(11 * time.Second)
		wantToken(t, source, "1", 0)
	})
}

func TestRefusalsFetchSeldomAndDiscardNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tokens service
		source := NewSource(tokens.fetch, time.Second)
		first, _ := source.Get(t.Context())
		for range 2 {
			if !source.Replace(t.Context(), first) {
				t.Error("the first token was not replaced")
			}
		}
		second, _ := source.Get(t.Context())
		if source.Replace(t.Context(), second) || tokens.fetches.Load() != 2 {
			t.Errorf("%d fetches, want 2", tokens.fetches.Load())
		}
		time.Sleep(replacePause)
		tokens.broken.Store(true)
		if source.Replace(t.Context(), second) {
			t.Error("a fetch that failed replaced the token")
		}
		wantToken(t, source, "2", 0)
	})
}

func TestALibrarysFaultIsAnError(t *testing.T) {
	for name, fetch := range map[string]Fetch{
		"panic":      func(context.Context) (*Credential, error) { panic("secret") },
		"empty":      func(context.Context) (*Credential, error) { return &Credential{}, nil },
		"line break": func(context.Context) (*Credential, error) { return &Credential{token: "secret\n"}, nil },
		"quotation": func(context.Context) (*Credential, error) {
			return nil, describe(errors.New("AADSTS7000215: secret"), 401)
		},
	} {
		_, err := NewSource(fetch, 0).Get(t.Context())
		if _, ok := errors.AsType[*Error](err); !ok || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
