package jobs

import (
	"strings"
	"testing"
)

func TestAnInputsTextStaysText(t *testing.T) {
	texts := map[string]string{"a": `"},"x":"{{b}}\` + "\n", "b": "<b>"}
	for template, want := range map[string]string{
		`{"p":"{{a}} and {{b}}"}`:              `{"p":"\"},\"x\":\"{{b}}\\\n and <b>"}`,
		`{"{{b}}" : ["{{b}}", "{{other}}"]}`:   `{"{{b}}" : ["<b>", "{{other}}"]}`,
		`{"p":"\u007b{b}}", "n": 1.0e400}`:     `{"p":"<b>", "n": 1.0e400}`,
		`{"untouched":"\u00e9\/","p":"{{b}}"}`: `{"untouched":"\u00e9\/","p":"<b>"}`,
	} {
		if got, fits := fill([]byte(template), texts, 1000); string(got) != want || !fits {
			t.Errorf("%s became %s, want %s", template, got, want)
		}
	}
}

func TestFillingStopsAtTheLimit(t *testing.T) {
	template := `"` + strings.Repeat("{{a}}", 1000) + `"`
	if got, fits := fill([]byte(template), map[string]string{"a": strings.Repeat("x", 1000)}, 10_000); fits || len(got) > 20_000 {
		t.Errorf("it made %d bytes, and fits is %v", len(got), fits)
	}
}
