package config

import (
	"context"
	"sync"
	"sync/atomic"
)

// Live holds the configuration in force, which a reload swaps for another. A Config is never changed
// once it is in here, so work that must see one configuration throughout keeps the pointer.
type Live struct {
	current atomic.Pointer[Config]

	// mu lets one swap go on at a time.
	mu        sync.Mutex
	followers []follower
}

// follower holds the callbacks that each swap makes, until its context ends. Any of its functions may be nil.
type follower struct {
	ctx     context.Context
	prepare func(next *Config) (commit func(), err error)
	before  func(next *Config)
	changed func()
}

// NewLive puts a first configuration in force.
func NewLive(cfg *Config) *Live {
	l := new(Live)
	l.current.Store(cfg)
	return l
}

// Current returns the configuration in force.
func (l *Live) Current() *Config { return l.current.Load() }

// BeforeChange calls before in each swap that will succeed, while nothing has changed yet, until ctx ends.
func (l *Live) BeforeChange(ctx context.Context, before func(next *Config)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.followers = append(l.followers, follower{ctx: ctx, before: before})
}

// OnChange calls changed after each swap, until ctx ends.
func (l *Live) OnChange(ctx context.Context, changed func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.followers = append(l.followers, follower{ctx: ctx, changed: changed})
}

// Swap puts next in force. If a Derived value cannot be built from it, nothing changes.
func (l *Live) Swap(next *Config) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var commits []func()
	for _, f := range l.followers {
		if f.prepare == nil || f.ctx.Err() != nil {
			continue
		}
		commit, err := f.prepare(next)
		if err != nil {
			return err
		}
		commits = append(commits, commit)
	}
	for _, f := range l.followers {
		if f.before != nil && f.ctx.Err() == nil {
			f.before(next)
		}
	}
	for _, commit := range commits {
		commit()
	}
	l.current.Store(next)
	for _, f := range l.followers {
		if f.changed != nil && f.ctx.Err() == nil {
			f.changed()
		}
	}
	return nil
}

// Derived is a value that is built from each configuration, such as the providers' clients.
type Derived[T any] struct{ current atomic.Pointer[T] }

// Current returns the value for the configuration in force.
func (d *Derived[T]) Current() T { return *d.current.Load() }

// Derive builds a value now, and again for each swap until ctx ends. build gets the value in force, at
// first the zero T, so that it can reuse parts. It must not change that value: the swap may still fail.
func Derive[T any](ctx context.Context, l *Live, build func(cfg *Config, previous T) (T, error)) (*Derived[T], error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var zero T
	first, err := build(l.Current(), zero)
	if err != nil {
		return nil, err
	}
	d := new(Derived[T])
	d.current.Store(&first)
	l.followers = append(l.followers, follower{ctx: ctx, prepare: func(next *Config) (func(), error) {
		value, err := build(next, d.Current())
		return func() { d.current.Store(&value) }, err
	}})
	return d, nil
}
