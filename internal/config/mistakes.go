package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const maxMistakesShown = 50

// keyPath leads to a value. Its steps are keys (string) and list positions (int).
type keyPath []any

func (p keyPath) to(steps ...any) keyPath { return slices.Concat(p, steps) }

// String writes the path like providers.main.models."gpt-4.1".limits or keys[0].tenant.
func (p keyPath) String() string {
	var b strings.Builder
	for _, step := range p {
		key, isKey := step.(string)
		if !isKey {
			fmt.Fprintf(&b, "[%d]", step)
			continue
		}
		if b.Len() > 0 {
			b.WriteByte('.')
		}
		if !plainName.MatchString(key) || strings.Contains(key, ".") {
			key = strconv.Quote(key)
		}
		b.WriteString(key)
	}
	return b.String()
}

// mistakes collects what is wrong with a configuration, and knows where its keys were written.
type mistakes struct {
	// file is empty for a configuration made in code.
	file  string
	lines map[string]int
	// unread holds the paths whose value is not known, so that no further mistake is reported for them.
	unread map[string]bool
	list   []mistake
}

type mistake struct {
	line int
	text string
}

func newMistakes(file string) *mistakes {
	return &mistakes{file: file, lines: map[string]int{}, unread: map[string]bool{}}
}

func (m *mistakes) addLine(line int, format string, args ...any) {
	m.list = append(m.list, mistake{line, fmt.Sprintf(format, args...)})
}

// add notes a mistake at a key's line or, for a key left out, at that of its nearest parent.
func (m *mistakes) add(at keyPath, format string, args ...any) {
	line := 1
	for n := range len(at) + 1 {
		parent := at[:n].String()
		if m.unread[parent] {
			return
		}
		line = cmp.Or(m.lines[parent], line)
	}
	m.unread[at.String()] = true
	m.addLine(line, "%s: %s", cmp.Or(at.String(), "the file"), fmt.Sprintf(format, args...))
}

func (m *mistakes) written(at keyPath) bool { return m.lines[at.String()] > 0 }

func (m *mistakes) err() error {
	slices.SortFunc(m.list, func(a, b mistake) int {
		return cmp.Or(cmp.Compare(a.line, b.line), cmp.Compare(a.text, b.text))
	})
	var all []error
	for i, one := range m.list {
		if i == maxMistakesShown {
			all = append(all, fmt.Errorf("and %d more", len(m.list)-i))
			break
		}
		if m.file != "" {
			one.text = fmt.Sprintf("%s:%d: %s", m.file, one.line, one.text)
		}
		all = append(all, errors.New(one.text))
	}
	return errors.Join(all...)
}
