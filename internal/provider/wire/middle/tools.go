package middle

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// maxToolName is the longest that every provider takes.
const maxToolName = 64

// Tool is a function that the model may call. Its name suits every provider.
type Tool struct {
	Name, Description rawjson.Text
	Schema            rawjson.Value
	Strict            bool
	Cache             *Setting
}

// Callee is a tool as the caller knows it.
type Callee struct {
	Namespace, Name rawjson.Text
	// Free marks a tool that takes free text. The model sees a function with one string.
	Free bool
}

// Choice has the Mode auto, none or required, or none at all. With a Name, that tool is required.
type Choice struct {
	Mode string
	Name rawjson.Text
	// Only, unless it is nil, lists the tools that may be called.
	Only []rawjson.Text
}

// The modes of a Choice.
const (
	Auto     = "auto"
	None     = "none"
	Required = "required"
)

// NoArguments is the schema of a function that takes none.
const NoArguments rawjson.Value = `{"type":"object","properties":{}}`

const freeSchema rawjson.Value = `{"type":"object","properties":{"input":{"type":"string","description":"The tool's whole input, as plain text."}},` +
	`"required":["input"],"additionalProperties":false}`

func isNameChar(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '_' || r == '-'
}

func isPlain(text rawjson.Text) bool {
	return !strings.ContainsFunc(string(text), func(r rune) bool { return !isNameChar(r) })
}

func digest(text rawjson.Text, digits int) rawjson.Text {
	sum := sha256.Sum256([]byte(text.Decode()))
	return rawjson.Text(hex.EncodeToString(sum[:])[:digits])
}

// WireName is the name that the model sees. It depends on nothing else, so it is the same in every turn.
func (c Callee) WireName() rawjson.Text {
	const digits = 8
	name := c.Name
	if c.Namespace != "" {
		name = c.Namespace + "__" + name
	}
	if len(name) <= maxToolName && isPlain(name) {
		return name
	}
	plain := strings.Map(func(r rune) rune {
		if isNameChar(r) {
			return r
		}
		return '_'
	}, name.Decode())
	return rawjson.Text(plain[:min(len(plain), maxToolName-digits-1)]) + "_" + digest(name, digits)
}

// AddTool adds a tool, and remembers what the caller calls it. Providers refuse a name that comes twice, as it does
// when a tool search finds a tool again, so the first counts.
func (r *Request) AddTool(callee Callee, tool Tool) {
	tool.Name = callee.WireName()
	if callee.Name == "" {
		r.Refuse("name", "is missing")
	}
	if earlier, taken := r.declared[tool.Name]; taken && earlier == callee {
		r.Drop("tools.repeated")
		return
	} else if taken {
		r.Refuse("name", "would be the same as another tool's")
	}
	if r.declared == nil {
		r.declared = map[rawjson.Text]Callee{}
	}
	r.declared[tool.Name] = callee
	if tool.Schema.IsNull() {
		tool.Schema = ""
	} else if !tool.Schema.IsObject() {
		r.Refuse("parameters", "is not a JSON object")
	}
	if tool.Name != callee.Name || callee.Free {
		if r.Reply.callees == nil {
			r.Reply.callees = map[rawjson.Text]Callee{}
		}
		r.Reply.callees[tool.Name.Clone()] = Callee{callee.Namespace.Clone(), callee.Name.Clone(), callee.Free}
		r.NeedsNewWorker = true
	}
	r.Tools = append(r.Tools, tool)
}

// AddFreeTool adds a tool that takes free text. The model is told of its grammar, which nothing enforces.
func (r *Request) AddFreeTool(callee Callee, description rawjson.Text, grammar rawjson.Value) {
	callee.Free = true
	if definition := grammar.Get("definition").Text(); definition != "" {
		description += `\n\nThe input must follow this ` + grammar.Get("syntax").Text() + ` grammar:\n` + definition
	}
	r.AddTool(callee, Tool{Description: description, Schema: freeSchema})
}

// DropTool notes a tool that only the caller's own dialect has.
func (r *Request) DropTool(kind string) { r.Drop("tools." + kind) }

// FreeArguments returns the arguments that stand for a free-form call's input.
func FreeArguments(input rawjson.Text) rawjson.Text {
	return `{\"input\":\"` + rawjson.Escape(string(input)) + `\"}`
}

// Arguments reads a call's arguments, which some servers give as an object and not as its text.
func Arguments(value rawjson.Value) rawjson.Text {
	if value.IsObject() {
		return rawjson.Escape(string(value))
	}
	return value.Text()
}

// ReadMode reads a tool_choice that is a string.
func (r *Request) ReadMode(mode string) {
	if mode != Auto && mode != None && mode != Required {
		r.RefuseValue("tool_choice", mode)
	}
	r.Choice.Mode = mode
}

// ApplyToolChoice applies the choice to the tools, once both are read.
func (r *Request) ApplyToolChoice() {
	if r.Choice.Only != nil {
		allowed := map[rawjson.Text]bool{}
		for _, name := range r.Choice.Only {
			allowed[name] = true
		}
		r.Tools, r.NeedsNewWorker = slices.DeleteFunc(r.Tools, func(t Tool) bool { return !allowed[t.Name] }), true
	}
	offered := slices.ContainsFunc(r.Tools, func(t Tool) bool { return r.Choice.Name == "" || t.Name == r.Choice.Name })
	if r.Choice.Mode == Required && !offered {
		r.Refuse("tool_choice", "forces a tool that the target lacks")
	}
	if len(r.Tools) == 0 {
		r.Choice = Choice{}
	}
}

// CallID returns an id as the target takes it. An account gets its own ids back as they were.
func (r *Request) CallID(id rawjson.Text, to Dialect, t Target) rawjson.Text {
	const mistralID, responsesID, longestEscaped = 9, 64, 256
	issuer, marked := r.issuers[id]
	switch {
	case marked && issuer == t.Account:
		return id
	case t.ShortIDs && (len(id) != mistralID || !isPlain(id) || strings.ContainsAny(string(id), "_-")):
		return digest(id, mistralID)
	case id == "" || to == Chat && len(id) > maxChatID || to == Responses && len(id) > responsesID || len(id) > longestEscaped && !isPlain(id):
		return "call_" + digest(id, 24)
	case to == Messages && !isPlain(id):
		var escaped strings.Builder
		for _, c := range id.Decode() {
			if isNameChar(c) {
				escaped.WriteRune(c)
			} else {
				fmt.Fprintf(&escaped, "_%x", c)
			}
		}
		return rawjson.Text(escaped.String())
	}
	return id
}

// ArgumentsOrNone returns a call's arguments, which are never blank.
func (b *Block) ArgumentsOrNone() rawjson.Text {
	if b.Text.Blank() {
		return "{}"
	}
	return b.Text
}

// SchemaOrNone returns a tool's schema, which is never missing.
func (t Tool) SchemaOrNone() rawjson.Value { return cmp.Or(t.Schema, NoArguments) }
