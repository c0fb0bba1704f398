package rawjson

import "testing"

func TestChangedKeepsEveryOtherByte(t *testing.T) {
	object := []byte(" {\"b\" : 1 ,\"same\":1,\n\"a\":{\"b\":1} }\n")
	got := Changed(object, []Change{
		{Name: "new", New: "[]"},
		{Name: "a", Old: Of(object).Get("a"), New: "null"},
		{Name: "b", Old: Of(object).Get("b"), New: `"two"`},
		{Name: "last", New: "true"},
	})
	if want := " {\"b\" : \"two\" ,\"same\":1,\n\"a\":null ,\"new\":[],\"last\":true}\n"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestATextsLenIsThatOfWhatItSays(t *testing.T) {
	for _, text := range []Text{``, `plain é`, `\\`, `\\n\"\t\/`, `\u0041\u00e9\u20ac`, `a\ud83d\ude00b`, `\ud83d`, `\ud83d\u0041`, `\\u0041`} {
		if got, want := text.Len(), len(text.Decode()); got != want {
			t.Errorf("%s has the length %d, want %d", text, got, want)
		}
	}
}
