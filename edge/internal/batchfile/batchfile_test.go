package batchfile

import (
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	first  = `{"custom_id":"a","method":"POST","url":"/v1/embeddings","body":{"input":"Grüße 🌊"}}`
	second = `{"custom_id":"b","body":{"input":"two"},"sluice":{"tenant":"acme","feature":"notes"}}`
)

func read(t *testing.T, file string) (lines []subjects.BatchLine, mistakes []api.BatchError) {
	t.Helper()
	rules := Rules{Endpoint: "/v1/embeddings", MaxLines: 200, MaxLineBytes: 1000, Label: func(line *subjects.BatchLine) error {
		if line.Tenant == "other" {
			return api.ForbiddenTenant.Refuse("not that tenant")
		}
		return nil
	}}
	mistakes, err := Read(strings.NewReader(file), rules, func(line subjects.BatchLine) error {
		lines = append(lines, line)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return lines, mistakes
}

func utf16(text string, order unicode.Endianness, bom unicode.BOMPolicy) string {
	encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(text)
	return encoded
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := []subjects.BatchLine{
		{CustomID: "a", Body: []byte(`{"input":"Grüße 🌊"}`)},
		{CustomID: "b", Tenant: "acme", Feature: "notes", Body: []byte(`{"input":"two"}`)},
	}
	clean, windows := first+"\n"+second+"\n", first+"\r\n"+second+"\r\n"
	for name, file := range map[string]string{
		"clean":           clean,
		"no last newline": first + "\n" + second,
		"CRLF":            windows,
		"blank lines":     "\n \n" + first + "\n\t\r\n\n" + second + "\n\n",
		"UTF-8 mark":      "\uFEFF" + clean,
		"UTF-16 LE":       utf16(windows, unicode.LittleEndian, unicode.UseBOM),
		"UTF-16 BE":       utf16(clean, unicode.BigEndian, unicode.UseBOM),
	} {
		if lines, mistakes := read(t, file); mistakes != nil || !reflect.DeepEqual(lines, want) {
			t.Errorf("%s: got %q, %v", name, lines, mistakes)
		}
	}
}

func TestAMistakeIsNamedWithItsLine(t *testing.T) {
	var many strings.Builder
	for i := range 201 {
		many.WriteString(strings.Replace(second, `"b"`, `"`+strings.Repeat("b", i+1)+`"`, 1) + "\n")
	}
	for _, c := range []struct {
		file, code, says string
		line             int
	}{
		{first + "\n\n" + `{"custom_id":"b",` + "\n", "invalid_json_line", "JSON object", 3},
		{first + "\n" + second + "\r\n" + first, "duplicate_custom_id", "line 1", 3},
		{"[\n" + first + ",\n" + second + "\n]", "invalid_json_line", "JSON array", 1},
		{`{"body":{}}`, "invalid_request", "custom_id", 1},
		{`{"custom_id":7,"body":{}}`, "invalid_request", "custom_id has the wrong type", 1},
		{`{"custom_id":"a","body":"text"}`, "invalid_request", "body must be", 1},
		{`{"custom_id":"a","method":"GET","body":{}}`, "invalid_request", "POST", 1},
		{`{"custom_id":"a","url":"/v1/responses","body":{}}`, "mismatched_url", "/v1/embeddings", 1},
		{`{"custom_id":"a","body":{},"sluice":{"tenant":"other"}}`, "tenant_forbidden", "not that tenant", 1},
		{first + "\n" + `{"custom_id":"b","body":{"input":"caf` + "\xe9" + `"}}`, "invalid_encoding", "UTF-8", 2},
		{utf16(second, unicode.LittleEndian, unicode.IgnoreBOM), "invalid_encoding", "byte-order mark", 1},
		{first + "\n" + strings.Repeat("x", 2000), "request_too_large", "max_body", 2},
		{many.String(), "too_many_lines", "200", 201},
		{"\uFEFF\r\n", "empty_file", "no requests", 0},
	} {
		_, mistakes := read(t, c.file)
		if len(mistakes) != 1 || mistakes[0].Code != c.code || mistakes[0].Line != c.line || !strings.Contains(mistakes[0].Message, c.says) {
			t.Errorf("%.60q: got %+v, want %s on line %d, saying %q", c.file, mistakes, c.code, c.line, c.says)
		}
	}
}

func TestReadingStopsAtAHundredMistakes(t *testing.T) {
	if lines, mistakes := read(t, strings.Repeat("broken\n", 150)+first); len(mistakes) != 100 || lines != nil {
		t.Errorf("got %d mistakes and %d lines", len(mistakes), len(lines))
	}
}
