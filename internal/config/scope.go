package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

const (
	maxScopeNames     = 1000
	maxScopeNameBytes = 512
)

// Scope is the model names, and patterns with *, that a key or a plan may use. A nil *Scope allows every name.
type Scope []string

// Allows reports whether a name, as a client sends it, is in the scope.
func (s *Scope) Allows(model string) bool {
	if s == nil {
		return true
	}
	// A server may cut a name at a control character, and so drop the end that a pattern requires.
	return !strings.ContainsFunc(model, unicode.IsControl) && slices.ContainsFunc(*s, func(allowed string) bool {
		return allowed == model || isPattern(allowed) && matches(allowed, model)
	})
}

// Check returns what is wrong with a scope. The error follows the word "models".
func (s *Scope) Check() error {
	switch {
	case s == nil:
		return nil
	case len(*s) == 0:
		return errors.New("needs at least one name or pattern; leave it out to allow every model")
	case len(*s) > maxScopeNames:
		return fmt.Errorf("can have at most %d names and patterns", maxScopeNames)
	case slices.ContainsFunc(*s, func(name string) bool { return name == "" || len(name) > maxScopeNameBytes }):
		return fmt.Errorf("must have names of 1 to %d bytes", maxScopeNameBytes)
	}
	return nil
}

func (v *validator) checkScope(at keyPath, s *Scope) {
	if err := s.Check(); err != nil {
		v.add(at, "%v", err)
	}
}
