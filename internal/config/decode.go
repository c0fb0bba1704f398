package config

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-yaml/ast"
)

// maxValues caps the values in a file, since nested aliases can expand a small file enormously.
const maxValues = 500_000

var settingName = regexp.MustCompile(`^[a-z_]{1,16}$`)

// decoder fills a Config from YAML's syntax tree. Unlike the library's own, it goes on after a
// mistake, remembers each key's line, and expands ${NAME} before a value's type is read.
type decoder struct {
	*mistakes
	roles     Roles
	lookupEnv func(string) (string, bool)
	aliases   map[*ast.AliasNode]ast.Node
	values    int
	// public collects what goes into the digest.
	public map[string]string
}

func (d *decoder) decode(node ast.Node, into reflect.Value, at keyPath) {
	node = d.unwrap(node, at)
	if node == nil || node.Type() == ast.NullType {
		return
	}
	d.countValue(node)
	if d.values >= maxValues {
		return
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	switch {
	case into.Type() == reflect.TypeFor[Fields]():
		into.SetString(d.decodeJSON(node, at))
	case isSection(into.Type()):
		d.decodeStruct(node, into, at)
	case into.Kind() == reflect.Map:
		d.decodeMap(node, into, at)
	case into.Kind() == reflect.Slice:
		d.decodeList(node, into, at)
	default:
		d.decodeScalar(node, into, at)
	}
}

// isSection says whether a type is written as a mapping with fixed keys.
func isSection(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t != reflect.TypeFor[Sync]() && t != reflect.TypeFor[time.Time]()
}

// countValue counts one more value, and notes a mistake when there are too many.
func (d *decoder) countValue(node ast.Node) {
	d.values++
	if d.values == maxValues {
		d.addLine(lineOf(node), "the file has more than %d values once its aliases are followed", maxValues)
		d.unread[""] = true
	}
}

func (d *decoder) decodeStruct(node ast.Node, into reflect.Value, at keyPath) {
	var known []string
	var fields []int
	for field := range into.Type().Fields() {
		if key := field.Tag.Get("yaml"); key != "" {
			known, fields = append(known, key), append(fields, field.Index[0])
		}
	}
	for _, e := range d.entries(node, at) {
		if i := slices.Index(known, e.key); i >= 0 {
			d.lines[at.to(e.key).String()] = e.line
			d.decode(e.value, into.Field(fields[i]), at.to(e.key))
		} else if (into.Type() == reflect.TypeFor[Key]() || into.Type() == reflect.TypeFor[Webhook]()) && !settingName.MatchString(e.key) {
			// Not shown: it may be an API key, written as "KEY: tenant", or a webhook's secret without its key.
			d.addLine(e.line, "%s: an unknown key; known here: %s", at, strings.Join(known, ", "))
		} else if end := strings.IndexAny(e.key, ":= "); end >= 0 {
			// With no space after the colon, the value is read as part of the key. It may be a secret.
			d.addLine(e.line, "%s: write a colon and a space after the key", at.to(e.key[:end]))
		} else {
			d.addLine(e.line, "%s: unknown key; known here: %s", at.to(e.key), strings.Join(known, ", "))
		}
	}
}

func (d *decoder) decodeMap(node ast.Node, into reflect.Value, at keyPath) {
	into.Set(reflect.MakeMap(into.Type()))
	for _, e := range d.entries(node, at) {
		if name, _, joined := strings.Cut(e.key, ":"); joined && at[len(at)-1] == "headers" {
			d.addLine(e.line, "%s: write a colon and a space after the key", at.to(name))
			continue
		}
		d.lines[at.to(e.key).String()] = e.line
		d.public[at.to(e.key).String()] = "" // a name counts even with nothing under it
		value := reflect.New(into.Type().Elem()).Elem()
		d.decode(e.value, value, at.to(e.key))
		into.SetMapIndex(reflect.ValueOf(e.key), value)
	}
}

func (d *decoder) decodeList(node ast.Node, into reflect.Value, at keyPath) {
	list, ok := node.(*ast.SequenceNode)
	if !ok {
		d.add(at, "must be a list, like [a, b] or lines that start with a dash")
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), len(list.Values), len(list.Values)))
	for i, item := range list.Values {
		d.lines[at.to(i).String()] = lineOf(item)
		d.decode(item, into.Index(i), at.to(i))
	}
}

type entry struct {
	key   string
	line  int
	value ast.Node
}

// entries lists a mapping's own keys, then those that it merges with << and does not override.
func (d *decoder) entries(node ast.Node, at keyPath) []entry {
	mapping, ok := node.(ast.MapNode)
	if !ok {
		d.add(at, "must be a mapping, like {key: value}")
		return nil
	}
	var own, merged []entry
	firstLine := map[string]int{}
	for pairs := mapping.MapRange(); pairs.Next(); {
		d.countValue(node)
		if d.values >= maxValues {
			break
		}
		if pairs.Key().IsMergeKey() {
			merged = append(merged, d.mergedEntries(pairs.Value(), at)...)
			continue
		}
		line := lineOf(pairs.Key())
		key, ok := scalarText(d.unwrap(pairs.Key(), at))
		switch {
		case !ok:
			d.addLine(line, "%s: a key must be plain text; write \"*\" and \"${NAME}\" in quotes", at)
		case firstLine[key] > 0:
			d.addLine(line, "%s: duplicate key, first given on line %d", at.to(key), firstLine[key])
		default:
			firstLine[key] = line
			own = append(own, entry{key, line, pairs.Value()})
		}
	}
	for _, e := range merged {
		if firstLine[e.key] == 0 {
			firstLine[e.key] = e.line
			own = append(own, e)
		}
	}
	return own
}

func (d *decoder) mergedEntries(node ast.Node, at keyPath) []entry {
	node = d.unwrap(node, at)
	list, ok := node.(*ast.SequenceNode)
	if !ok {
		return d.entries(node, at)
	}
	var all []entry
	for _, item := range list.Values {
		all = append(all, d.entries(d.unwrap(item, at), at)...)
	}
	return all
}

// unwrap looks through anchors, aliases and YAML's own tags.
func (d *decoder) unwrap(node ast.Node, at keyPath) ast.Node {
	switch n := node.(type) {
	case *ast.AnchorNode:
		return d.unwrap(n.Value, at)
	case *ast.MappingKeyNode:
		return d.unwrap(n.Value, at)
	case *ast.TagNode:
		if !strings.HasPrefix(n.Start.Value, "!!") {
			d.add(at, "tags are not supported; put text that starts with ! in quotes")
		}
		return d.unwrap(n.Value, at)
	case *ast.AliasNode:
		if d.aliases[n] == nil {
			d.add(at, "an alias with no anchor before it; put text that starts with * in quotes")
		}
		return d.unwrap(d.aliases[n], at)
	}
	return node
}

func lineOf(node ast.Node) int { return node.GetToken().Position.Line }
