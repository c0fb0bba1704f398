package middle

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

const (
	// The names of what was dropped go into a header.
	maxDropped, maxDroppedName = 32, 64
	// A request may have freeParts turns, blocks and tools, and one more for each bytesPerPart of its body. That
	// keeps its middle form from growing to many times the body's size.
	freeParts, bytesPerPart = 1 << 14, 128
)

// Unsupported is a requirement that the target's dialect cannot meet.
type Unsupported struct {
	// Field is its path, such as messages[2].name. Reason completes a sentence about it.
	Field, Reason string
}

func (u *Unsupported) Error() string { return u.Field + " " + u.Reason }

// Notes is what a translation leaves out, or cannot do.
type Notes struct {
	// Dropped names the hints that were left out, each once.
	Dropped []string
	// Unmet is the first requirement that cannot be met.
	Unmet *Unsupported
	// NeedsNewWorker is set if a worker of the first release would refuse the request.
	NeedsNewWorker bool

	at          []step
	size, parts int
}

type step struct {
	list  string
	index int
}

// NewRequest starts on a body of that dialect.
func NewRequest(from Dialect, body rawjson.Value) *Request {
	return &Request{Reply: Reply{Dialect: from}, Notes: Notes{size: len(body)}}
}

// releaseDrops are the hints that the first release left out too.
var releaseDrops = []string{CacheControl, "prompt_cache_key", "prompt_cache_retention", "eager_input_streaming", "reasoning_content"}

// Drop notes a hint that is left out.
func (n *Notes) Drop(name string) {
	n.NeedsNewWorker = n.NeedsNewWorker || !slices.Contains(releaseDrops, name)
	if len(n.Dropped) == maxDropped {
		return
	}
	name = strings.Map(func(r rune) rune {
		if isNameChar(r) || r == '.' {
			return r
		}
		return '_'
	}, name[:min(len(name), maxDroppedName)])
	if name != "" && !slices.Contains(n.Dropped, name) {
		n.Dropped = append(n.Dropped, strings.Clone(name))
	}
}

// DropSettings notes those of the settings that are set.
func (n *Notes) DropSettings(settings ...Setting) {
	for _, setting := range settings {
		if setting.Value != "" {
			n.Drop(setting.Name)
		}
	}
}

// defaults has the values at which a field asks for nothing.
var defaults = map[string]string{
	"n": "1", "frequency_penalty": "0", "presence_penalty": "0", "logprobs": "false", "top_logprobs": "0",
	"store": "false", "modalities": `["text"]`, "verbosity": `"medium"`, "logit_bias": "{}", "metadata": "{}",
	"thinking": `{"type":"disabled"}`, "citations": `{"enabled":false}`, "caller": `{"type":"direct"}`,
	"speed": `"standard"`, "defer_loading": "false", "background": "false", "truncation": `"disabled"`,
	// Newer models refuse these two fields whatever their value.
	"temperature": "1", "top_p": "1",
	"service_tier": `"auto"`,
}

func asksNothing(name string, value rawjson.Value) bool {
	usual, known := defaults[name]
	switch {
	case value.IsNull() || value.IsList() && value.IsEmpty():
		return true
	case name == "parsed" || name == "parsed_arguments" || name == "parsed_output": // SDKs add these to an answer
		return true
	case !known || len(value) > 64:
		return false
	}
	if number, ok := value.Number(); ok {
		return fmt.Sprint(number) == usual
	}
	return strings.Join(strings.Fields(string(value)), "") == usual
}

// Asked yields the fields of an object that ask for something.
func Asked(object rawjson.Value) iter.Seq2[string, rawjson.Value] {
	return func(yield func(string, rawjson.Value) bool) {
		for name, value := range object.Fields {
			if !asksNothing(name, value) && !yield(name, value) {
				return
			}
		}
	}
}

// DropOthers notes an object's fields other than the known ones.
func (n *Notes) DropOthers(object rawjson.Value, known ...string) {
	for name := range Asked(object) {
		if !slices.Contains(known, name) {
			n.Drop(name)
		}
	}
}

// Each yields a list's items until a requirement is unmet. Meanwhile paths start at the item.
func (n *Notes) Each(name string, list rawjson.Value) iter.Seq[rawjson.Value] {
	return func(yield func(rawjson.Value) bool) {
		if !list.IsList() && !list.IsNull() {
			n.Refuse(name, "has the wrong type")
		}
		depth := len(n.at)
		for i, item := range list.Items() {
			n.at = append(n.at[:depth], step{name, i})
			n.countPart()
			if n.Unmet != nil || !yield(item) {
				break
			}
		}
		n.at = n.at[:depth]
	}
}

// countPart counts one more turn, block or tool, and refuses a request that has too many.
func (n *Notes) countPart() {
	n.parts++
	if n.Unmet == nil && n.parts > freeParts+n.size/bytesPerPart {
		n.Unmet = &Unsupported{"body", "has too many turns, parts and tools for its size"}
	}
}

// Path returns the whole path of a field of the item that is being read.
func (n *Notes) Path(field string) string {
	var path strings.Builder
	for _, s := range n.at {
		fmt.Fprintf(&path, "%s[%d].", s.list, s.index)
	}
	return path.String() + field
}

// Refuse notes a requirement that cannot be met.
func (n *Notes) Refuse(field, reason string) {
	if n.Unmet == nil {
		n.Unmet = &Unsupported{strings.Clone(n.Path(field)), reason}
	}
}

// RefuseValue notes a field whose value no other dialect has.
func (n *Notes) RefuseValue(field, value string) {
	n.Refuse(field, fmt.Sprintf("is %.40q, which has no counterpart", value))
}

// RefuseStored notes a field that names something which one account stores.
func (n *Notes) RefuseStored(field string) {
	n.Refuse(field, "needs state that a provider stores")
}

// Number returns a setting that must be a number.
func (n *Notes) Number(name string, value rawjson.Value) Setting {
	if _, ok := value.Number(); !ok {
		n.Refuse(name, "has the wrong type")
	}
	return Setting{name, value}
}

// String returns the text of a field that must be a string, if it is given.
func (n *Notes) String(name string, value rawjson.Value) rawjson.Text {
	if !value.IsString() && !value.IsNull() {
		n.Refuse(name, "has the wrong type")
	}
	return value.Text()
}
