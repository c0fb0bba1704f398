package rawjson

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Text is what stands between a JSON string's quotes, still escaped. Texts can be joined, and a surrogate pair that
// was split then comes together again.
type Text string

// Escape returns the Text that says s.
func Escape(s string) Text {
	const hex = "0123456789abcdef"
	extra := 0
	for i := range len(s) {
		if c := s[i]; c < ' ' || c == '"' || c == '\\' {
			extra++
		}
	}
	if extra == 0 {
		return Text(s)
	}
	var text strings.Builder
	text.Grow(len(s) + extra)
	for i := range len(s) {
		switch c := s[i]; {
		case c == '"' || c == '\\':
			text.Write([]byte{'\\', c})
		case c == '\n':
			text.WriteString(`\n`)
		case c < ' ':
			text.Write([]byte{'\\', 'u', '0', '0', hex[c>>4], hex[c&15]})
		default:
			text.WriteByte(c)
		}
	}
	return Text(text.String())
}

// Decode returns what the text says. It shares the text's memory if nothing is escaped.
func (t Text) Decode() string {
	plain, rest, escaped := strings.Cut(string(t), `\`)
	if !escaped {
		return plain
	}
	var s strings.Builder
	s.Grow(len(t))
	for escaped && rest != "" {
		s.WriteString(plain)
		r, size := unescape(rest)
		s.WriteRune(r)
		plain, rest, escaped = strings.Cut(rest[size:], `\`)
	}
	s.WriteString(plain)
	return s.String()
}

// Len returns the length of what the text says, without decoding it.
func (t Text) Len() int {
	length := len(t)
	for at := 0; ; {
		plain := strings.IndexByte(string(t[at:]), '\\')
		at += plain + 1
		if plain < 0 || at == len(t) {
			return length
		}
		decoded, size := 1, 1
		if t[at] == 'u' {
			var r rune
			r, size = unescape(string(t[at:]))
			decoded = len(string(r))
		}
		length, at = length-1-size+decoded, at+size
	}
}

// unescape reads what follows a backslash.
func unescape(s string) (r rune, size int) {
	if i := strings.IndexByte("bfnrt", s[0]); i >= 0 {
		return rune("\b\f\n\r\t"[i]), 1
	}
	if s[0] != 'u' || len(s) < 5 {
		return rune(s[0]), 1
	}
	r = hexRune(s[1:5])
	if utf16.IsSurrogate(r) && len(s) >= 11 && s[5:7] == `\u` {
		if pair := utf16.DecodeRune(r, hexRune(s[7:11])); pair != utf8.RuneError {
			return pair, 11
		}
	}
	return r, 5
}

func hexRune(digits string) rune {
	n, _ := strconv.ParseUint(digits, 16, 16) // valid JSON has only digits here
	return rune(n)
}

// Blank reports whether the text is only white space.
func (t Text) Blank() bool {
	for rest := strings.TrimSpace(string(t)); rest != ""; {
		if len(rest) < 2 || rest[0] != '\\' {
			return false
		}
		r, size := unescape(rest[1:])
		if strings.TrimSpace(string(r)) != "" {
			return false
		}
		rest = strings.TrimSpace(rest[1+size:])
	}
	return true
}

// Clone returns a text that shares no memory with this one.
func (t Text) Clone() Text { return Text(strings.Clone(string(t))) }

// Quoted returns the text as a JSON string.
func (t Text) Quoted() Value { return Value(`"` + t + `"`) }
