package rawjson

import (
	"bytes"
	"unsafe"

	"github.com/tidwall/gjson"
)

// MaxNesting is far above any real schema, and keeps every recursive reader's stack small.
const MaxNesting = 128

// View reads JSON in place, where gjson.ParseBytes would copy all of it. A string taken from the
// result must be cloned if it is to outlive the bytes.
func View(json []byte) gjson.Result {
	return gjson.Parse(unsafe.String(unsafe.SliceData(json), len(json)))
}

// Valid reports whether json is one JSON value within the nesting limit.
func Valid(json []byte) bool { return !TooDeep(json) && gjson.ValidBytes(json) }

// IsObject reports whether json is Valid and an object.
func IsObject(json []byte) bool { return Valid(json) && View(json).IsObject() }

// TooDeep reports whether json nests more than MaxNesting levels.
func TooDeep(json []byte) bool {
	if bytes.Count(json, []byte("{"))+bytes.Count(json, []byte("[")) <= MaxNesting {
		return false
	}
	v, depth := Of(json), 0
	for i := 0; i < len(v); i++ {
		switch v[i] {
		case '"':
			i = closingQuote(v, i)
		case '{', '[':
			depth++
			if depth > MaxNesting {
				return true
			}
		case '}', ']':
			depth--
		}
	}
	return false
}
