package config

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml/ast"
)

// Fields is a JSON object, written as a YAML mapping. Empty means none.
type Fields string

// fieldPath is a path in a request's body: names with dots between them.
var fieldPath = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)

// decodeJSON returns a value as JSON, with its keys in the file's order.
func (d *decoder) decodeJSON(node ast.Node, at keyPath) string {
	node = d.unwrap(node, at)
	if node == nil {
		return "null"
	}
	d.countValue(node)
	if d.values >= maxValues {
		return "null"
	}
	var members []string
	switch n := node.(type) {
	case *ast.SequenceNode:
		for i, item := range n.Values {
			members = append(members, d.decodeJSON(item, at.to(i)))
		}
		return "[" + strings.Join(members, ",") + "]"
	case ast.MapNode:
		for _, e := range d.entries(node, at) {
			members = append(members, d.encode(e.key, at)+":"+d.decodeJSON(e.value, at.to(e.key)))
		}
		return "{" + strings.Join(members, ",") + "}"
	case *ast.NullNode:
		return "null"
	case *ast.BoolNode, *ast.IntegerNode, *ast.FloatNode, *ast.NanNode, *ast.InfinityNode:
		d.public[at.String()] = node.GetToken().Value
		return d.encode(node.(ast.ScalarNode).GetValue(), at)
	}
	text, _ := scalarText(node)
	d.public[at.String()] = d.encode(text, at)
	text, _ = d.expand(text, at)
	return d.encode(text, at)
}

func (d *decoder) encode(value any, at keyPath) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		d.add(at, "is not a value that JSON can hold")
		return "null"
	}
	return string(encoded)
}

// reservedField reports whether Sluice itself must decide a field of the body.
func reservedField(name string) bool {
	return strings.EqualFold(name, "model") || strings.EqualFold(name, "stream")
}

func (v *validator) checkEdits(at keyPath, t Target) {
	for i, path := range t.Drop {
		if !fieldPath.MatchString(path) {
			v.add(at.to("drop", i), "must be a field's name, or names with dots between them, like seed or reasoning.summary")
		} else if reservedField(path) {
			v.add(at.to("drop", i), "model and stream cannot be dropped")
		}
	}
	if t.Set == "" {
		return
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(t.Set), &fields) != nil {
		v.add(at.to("set"), "must be a mapping, like {temperature: 0}")
	}
	for name := range fields {
		if reservedField(name) {
			v.add(at.to("set"), "cannot set model or stream; the model's name is the target's own key")
		}
	}
}
