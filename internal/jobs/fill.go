package jobs

import (
	"bytes"
	"encoding/json"
	"regexp"

	"github.com/tidwall/gjson"
)

var (
	// jsonString matches a string of valid JSON, with the colon that follows if it is a key.
	jsonString  = regexp.MustCompile(`"(?:[^"\\]|\\.)*"(\s*:)?`)
	placeholder = regexp.MustCompile(`\{\{[A-Za-z0-9_.-]{1,64}\}\}`)
)

// fill replaces each {{name}} in the string values of a JSON document with that input's text. It makes
// one pass, so an input's text is never expanded itself, and it leaves all other bytes as they are.
// It stops if the result would be longer than limit.
func fill(template []byte, texts map[string]string, limit int) (filled []byte, fits bool) {
	if len(texts) == 0 {
		return template, true
	}
	room := limit
	filled = jsonString.ReplaceAllFunc(template, func(literal []byte) []byte {
		if literal[len(literal)-1] == ':' {
			return literal
		}
		value := gjson.ParseBytes(literal).Str
		replaced := placeholder.ReplaceAllStringFunc(value, func(mark string) string {
			text, declared := texts[mark[2:len(mark)-2]]
			room -= len(text)
			if !declared || room < 0 {
				return mark
			}
			return text
		})
		if replaced == value {
			return literal
		}
		return quote(replaced)
	})
	return filled, room >= 0 && len(filled) <= limit
}

func quote(text string) []byte {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return bytes.TrimSpace(quoted.Bytes())
}
