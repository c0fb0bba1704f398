package provider

import (
	"crypto/sha256"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The clouds refuse a request for a beta or a field that they do not know, and what they know differs by model and by
// month. So Sluice leaves out what a refusal names, tries again, and remembers what worked.

const (
	// maxBetas bounds the betas of one call, and maxNamed those that its reply names as dropped.
	maxBetas, maxNamed = 64, 32
	maxBetaLength      = 100
	maxLessons         = 2048
	// lessonLife is how soon a beta that a cloud has since gained is used.
	lessonLife = time.Hour
)

var (
	// anthropicOnlyBetas are never sent to Vertex AI or Bedrock. Names here have no date.
	anthropicOnlyBetas = []string{"prompt-caching-scope", "oauth"}
	// bedrockBetas are kept for one more try after a refusal that names no beta.
	bedrockBetas = []string{
		"claude-code", "compact", "computer-use", "context-1m", "context-management", "effort", "fine-grained-tool-streaming",
		"interleaved-thinking", "output-128k", "tool-examples", "tool-search-tool",
	}
	// betaFields are refused without their beta.
	betaFields = map[string][]string{
		"context-management":   {"context_management"},
		"prompt-caching-scope": {"system.cache_control.scope", "tools.cache_control.scope", "messages.content.cache_control.scope"},
	}
	// hints are the fields without which the answer is still the one that was asked for.
	hints = []string{
		"cache_control", "context_management", "metadata", "output_config.effort", "safeguards", "service_tier", "thinking.display",
		"tools.defer_loading", "tools.eager_input_streaming", "tools.input_examples",
		"system.cache_control.scope", "tools.cache_control.scope", "messages.content.cache_control.scope",
	}

	plainBeta   = regexp.MustCompile(`^[\w.-]+$`)
	betaDate    = regexp.MustCompile(`-\d{4}-?\d\d-?\d\d$`)
	refusedBeta = regexp.MustCompile(`(?i)invalid beta flag|Unexpected value\(s\).*anthropic-beta`)
	extraField  = regexp.MustCompile(`([\w.]+): Extra inputs are not permitted`)
	// notAField matches the list indexes and the types in a refused field's path, as in tools.0.custom.input_examples.
	notAField = regexp.MustCompile(`\.(\d+|custom|ephemeral|text|tool_use|tool_result|adaptive|enabled)\b`)
)

// addBetas adds those of a comma-separated list that are new.
func addBetas(betas []string, list string) []string {
	for beta := range strings.SplitSeq(list, ",") {
		beta = strings.TrimSpace(beta)
		if beta != "" && len(beta) <= maxBetaLength && len(betas) < maxBetas && !hasControl(beta) && !slices.Contains(betas, beta) {
			betas = append(betas, strings.Clone(beta))
		}
	}
	return betas
}

func undated(beta string) string { return betaDate.ReplaceAllString(beta, "") }

func isOneOf(beta string, names []string) bool { return slices.Contains(names, undated(beta)) }

// omitted is what a call leaves out.
type omitted struct{ betas, fields []string }

// omitBetas leaves out the betas that match, with their fields, and reports whether any was new.
func (o *omitted) omitBetas(betas []string, matches func(string) bool) (changed bool) {
	for _, beta := range betas {
		if matches(beta) && !slices.Contains(o.betas, beta) {
			o.betas, changed = append(o.betas, beta), true
			for _, field := range betaFields[undated(beta)] {
				o.omitField(field)
			}
		}
	}
	return changed
}

func (o *omitted) omitField(field string) (changed bool) {
	if slices.Contains(o.fields, field) {
		return false
	}
	o.fields = append(o.fields, field)
	return true
}

// omitRefused reports whether a refusal has shown something more to leave out.
func (o *omitted) omitRefused(betas []string, message string) bool {
	message = message[:min(len(message), maxMatched)]
	if found := extraField.FindStringSubmatch(message); found != nil {
		field := notAField.ReplaceAllString(found[1], "")
		hint := slices.Index(hints, field)
		return hint >= 0 && o.omitField(hints[hint])
	}
	return refusedBeta.MatchString(message) && (o.omitBetas(betas, func(beta string) bool { return strings.Contains(message, "`"+beta+"`") }) ||
		o.omitBetas(betas, func(beta string) bool { return !isOneOf(beta, bedrockBetas) }) ||
		o.omitBetas(betas, func(string) bool { return true }))
}

// lessons has what was left out of calls that were answered.
type lessons struct {
	mu     sync.Mutex
	byCall map[[sha256.Size]byte]lesson
}

type lesson struct {
	omitted
	until time.Time
}

// lessonKey has the tenant, since a request can be written to draw a refusal that seems to name a sound field or beta.
func lessonKey(tenant, model string, betas []string) [sha256.Size]byte {
	return sha256.Sum256([]byte(strconv.Quote(tenant) + strings.Join(betas, ",") + "\n" + model))
}

func (l *lessons) recall(key [sha256.Size]byte) (_ omitted, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	known := l.byCall[key]
	if !time.Now().Before(known.until) {
		return omitted{}, false
	}
	return omitted{slices.Clip(known.betas), slices.Clip(known.fields)}, true // so an append makes a copy
}

func (l *lessons) learn(key [sha256.Size]byte, o omitted) {
	l.mu.Lock()
	defer l.mu.Unlock()
	known, now := l.byCall[key], time.Now()
	if now.Before(known.until) && len(o.betas)+len(o.fields) <= len(known.betas)+len(known.fields) {
		return
	}
	if l.byCall == nil {
		l.byCall = map[[sha256.Size]byte]lesson{}
	}
	for other := range l.byCall { // any one makes room
		if len(l.byCall) < maxLessons {
			break
		}
		delete(l.byCall, other)
	}
	l.byCall[key] = lesson{o, now.Add(lessonLife)}
}
