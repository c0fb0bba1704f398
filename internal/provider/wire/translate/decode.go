// Package translate turns chat completions into messages and back: requests, answers and streams.
//
// A request is carried over whole or refused with the name of the field that stands in the way.
// The request types list what has a counterpart, so a field that providers add later is refused
// until someone decides what it becomes.
package translate

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// Unsupported is a part of a request that cannot be carried over.
type Unsupported struct {
	// Field is its path, such as messages[2].name. Reason completes a sentence about it.
	Field, Reason string
}

func (u *Unsupported) Error() string { return u.Field + " " + u.Reason }

// within puts the path of the enclosing field before the error's own.
func within(err error, format string, args ...any) error {
	u, ok := errors.AsType[*Unsupported](err)
	if !ok {
		return err
	}
	path := fmt.Sprintf(format, args...)
	if u.Field != "" && u.Field[0] != '[' {
		path += "."
	}
	return &Unsupported{path + u.Field, u.Reason}
}

func noCounterpart(field, value string) error {
	return &Unsupported{field, fmt.Sprintf("is %.40q, which has no counterpart", value)}
}

// defaults lists the values at which an untranslatable field has no effect, and so can be dropped.
var defaults = map[string]string{
	"n": "1", "frequency_penalty": "0", "presence_penalty": "0", "logprobs": "false", "top_logprobs": "0",
	"logit_bias": "{}", "metadata": "{}", "store": "false", "modalities": `["text"]`, "verbosity": `"medium"`,
	"thinking": `{"type":"disabled"}`, "citations": `{"enabled":false}`, "caller": `{"type":"direct"}`,
	"speed": `"standard"`, "defer_loading": "false",
}

// hints are fields that can be dropped, since they do not change what the model reads or writes. They control a
// provider's cache or stream framing, or are copies that SDKs add to an earlier answer.
var hints = map[string]bool{
	"cache_control": true, "prompt_cache_key": true, "prompt_cache_retention": true,
	"include_obfuscation": true, "eager_input_streaming": true,
	"parsed": true, "parsed_arguments": true, "parsed_output": true,
}

// maxDepth is more than the request types need. Blocks can hold blocks, and each level reads its
// bytes again.
const maxDepth = 10

// decode reads a request, and refuses it if it has a field that the type lacks.
func decode[T any](body []byte) (*T, error) {
	if !rawjson.IsObject(body) {
		return nil, &Unsupported{"body", "is not a JSON object"}
	}
	if err := checkFields(rawjson.View(body), reflect.TypeFor[T](), 0); err != nil {
		return nil, err
	}
	request := new(T)
	err := json.Unmarshal(body, request)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, &Unsupported{wrong.Field, "has the wrong type"}
	}
	return request, err
}

func checkFields(value gjson.Result, t reflect.Type, depth int) error {
	switch {
	case value.Type != gjson.JSON || t == reflect.TypeFor[json.RawMessage]():
	case depth > maxDepth:
		return &Unsupported{"", "nests too deep"}
	case t.Kind() == reflect.Pointer:
		return checkFields(value, t.Elem(), depth)
	case t.Kind() == reflect.Slice && value.IsArray():
		for i, item := range value.ForEach {
			if err := checkFields(item, t.Elem(), depth+1); err != nil {
				return within(err, "[%d]", i.Int())
			}
		}
	case t.Kind() == reflect.Struct && value.IsObject():
		known := fieldsOf(t)
		for key, item := range value.ForEach {
			if field, ok := known[key.Str]; ok {
				if err := checkFields(item, field, depth+1); err != nil {
					return within(err, "%s", key.Str)
				}
			} else if !asksNothing(key.Str, item) {
				return &Unsupported{fmt.Sprintf("%.64s", key.Str), "has no counterpart"}
			}
		}
	}
	return nil
}

func asksNothing(name string, value gjson.Result) bool {
	if hints[name] || value.Type == gjson.Null || value.IsArray() && !value.Get("0").Exists() {
		return true
	}
	usual, ok := defaults[name]
	return ok && reflect.DeepEqual(value.Value(), gjson.Parse(usual).Value())
}

var fieldCache sync.Map // reflect.Type to map[string]reflect.Type

func fieldsOf(t reflect.Type) map[string]reflect.Type {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.(map[string]reflect.Type)
	}
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		fields[name] = field.Type
	}
	fieldCache.Store(t, fields)
	return fields
}
