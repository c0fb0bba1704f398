// Package rawjson checks and rearranges JSON without decoding it, so that the fields that Sluice does
// not know, their order and their numbers all survive.
package rawjson

import (
	"bytes"
	"iter"
	"slices"

	"github.com/tidwall/gjson"
)

// Object is a JSON object under construction. Its zero value is empty. Adding to it costs only
// the length of what is added.
type Object struct {
	keys   []string
	values map[string][]byte
}

// Copy starts an object with the fields of another, except the named ones.
func Copy(object gjson.Result, except ...string) *Object {
	o := &Object{}
	for key, value := range Fields(object) {
		if !slices.Contains(except, key.Str) {
			o.Set(key.Str, []byte(value.Raw))
		}
	}
	return o
}

// Fields yields an object's fields, and nothing for null or any other value, which gjson would
// yield as a field without a name.
func Fields(object gjson.Result) iter.Seq2[gjson.Result, gjson.Result] {
	if !object.IsObject() {
		object = gjson.Result{}
	}
	return object.ForEach
}

// Set gives a field a value, which must be valid JSON and is not copied.
func (o *Object) Set(key string, value []byte) {
	if o.values == nil {
		o.values = map[string][]byte{}
	}
	if o.values[key] == nil {
		o.keys = append(o.keys, key)
	}
	o.values[key] = value
}

// SetString gives a field a text.
func (o *Object) SetString(key, text string) { o.Set(key, gjson.AppendJSONString(nil, text)) }

// Update sets a field, except that null, "" and 0 do not replace an earlier value.
func (o *Object) Update(key string, value gjson.Result) {
	blank := value.Type == gjson.Null || value.Raw == `""` || value.Raw == "0"
	if value.Exists() && (!blank || o.values[key] == nil) {
		o.Set(key, []byte(value.Raw))
	}
}

// Extend appends a string to a string, or a list to a list. Anything else is an Update. Strings are
// joined as they are written, so a surrogate pair that was split comes together again.
func (o *Object) Extend(key string, value gjson.Result) {
	old := o.values[key]
	isList := value.IsArray()
	if len(old) == 0 || value.Type != gjson.String && !isList || old[0] != value.Raw[0] {
		o.Update(key, value)
		return
	}
	old = old[:len(old)-1]
	if isList && len(bytes.TrimSpace(old[1:])) > 0 && value.Get("0").Exists() {
		old = append(old, ',')
	}
	o.values[key] = append(old, value.Raw[1:]...)
}

// Bytes returns the object as JSON on one line.
func (o *Object) Bytes() []byte {
	out := []byte{'{'}
	for i, key := range o.keys {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(gjson.AppendJSONString(out, key), ':'), o.values[key]...)
	}
	// In valid JSON a line break can only be white space.
	return slices.DeleteFunc(append(out, '}'), func(c byte) bool { return c == '\n' || c == '\r' })
}

// Array returns the JSON list of those items.
func Array(items [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
}
