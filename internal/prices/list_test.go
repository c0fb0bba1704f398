package prices

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestWhatCannotBeUsedIsPassedOver(t *testing.T) {
	list := mustParse(t, `{
	  "sample_spec": {"input_cost_per_token": 0, "output_cost_per_token": 0, "max_tokens": "prose"},
	  "fallback_generalizations": {"rules": [{"pattern": "x"}]},
	  "a list": [1], "a number": 1, "nothing": null,
	  "free": {"input_cost_per_token": 0, "output_cost_per_token": 0, "max_output_tokens": 2000000.0, "max_tokens": 5},
	  "embeds": {"mode": "embedding", "input_cost_per_token": 1.3e-10, "novel_cost\n": 3},
	  "half known": {"mode": "chat", "input_cost_per_token": 1e-6, "max_tokens": 77},
	  "negative": {"input_cost_per_token": -1, "output_cost_per_token": 1e-6},
	  "infinite": {"input_cost_per_token": 1e999, "output_cost_per_token": 1e-6},
	  "prose": {"input_cost_per_token": "cheap", "output_cost_per_token": 1e-6}
	}`)
	type summary struct {
		priced    bool
		maxOutput int64
	}
	got := map[string]summary{}
	for name, m := range list {
		got[name] = summary{m.Priced(), m.MaxOutput}
	}
	if want := map[string]summary{"free": {true, 2_000_000}, "embeds": {true, 0}, "half known": {false, 77}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if rate := list["embeds"].Rates()[0].Input; rate != 0.00013 {
		t.Errorf("the smallest rate became %v", rate)
	}
	if found := list.Find("unknown", "half known", "free").ListedAs; found != "free" {
		t.Errorf("found %q, want the entry with a price", found)
	}
}

func TestAListReadsTheSameHoweverItWasSaved(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(madeUp)
	want := mustParse(t, madeUp)
	for _, text := range []string{"\ufeff" + madeUp, "\r\n" + strings.ReplaceAll(madeUp, "\n", "\r\n\r\n"), utf16} {
		if !reflect.DeepEqual(mustParse(t, text), want) {
			t.Errorf("%.12q... reads differently", text)
		}
	}
}

func TestAListMayBeFarLongerThanAnEntry(t *testing.T) {
	var text strings.Builder
	for i := range 300 {
		fmt.Fprintf(&text, `,"m%d":{"input_cost_per_token":1e-6,"notes":%q}`, i, strings.Repeat("x", 10_000))
	}
	if got := len(mustParse(t, "{"+text.String()[1:]+"}")); got != 300 {
		t.Errorf("got %d models, want 300", got)
	}
}

func TestAListThatIsNoneIsRefusedWithTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "not a JSON object",
		"<html>":                              "not a JSON object",
		"[" + madeUp + "]":                    "not a JSON object",
		"{}":                                  "no entry has",
		`{"error": "rate limited"}`:           "no entry has",
		madeUp[:len(madeUp)/2]:                "cut off",
		madeUp[:len(madeUp)-1]:                "cut off",
		madeUp[:len(madeUp)-1] + ",}":         "not valid JSON",
		`{"m":"` + strings.Repeat("x", 2<<20): "longer than 1 MiB",
	} {
		if _, err := Parse(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q of %d bytes: got %v, want %q", text, len(text), err, want)
		}
	}
}

func TestAURLsTokenIsNeverShown(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	location := strings.Replace(server.URL, "://", "://me:secret@", 1) + "/list.json?token=secret"
	_, missing := Read(t.Context(), location, io.Discard)
	server.Close()
	_, down := Read(t.Context(), location, io.Discard)
	if got := fmt.Sprint(Shown(location), missing, down); strings.Contains(got, "secret") || !strings.Contains(got, "404") || down == nil {
		t.Errorf("got %s", got)
	}
}
