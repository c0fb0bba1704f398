package rawjson

import (
	"encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"
)

// rewrite copies a value piece by piece, with each string decoded and escaped again.
func rewrite(w *Writer, v Value) {
	switch {
	case v.IsObject():
		w.Object("")
		for name, value := range v.Fields {
			rewrite(w.Field(name), value)
		}
		w.End()
	case v.IsList():
		w.List("")
		for _, item := range v.Items() {
			rewrite(w, item)
		}
		w.End()
	case v.IsString():
		w.String("", v.Str())
	default:
		w.Raw("", v)
	}
}

func FuzzValuesReadAsTheStandardLibraryReadsThem(f *testing.F) {
	for _, seed := range []string{` { "a" : [ 1 , "\\" , {"\"":null} ,[ ] ] , "b":-1e3 } `, `"\ud83d\ude00\ud83d \u00e9\n\/\u0001"`, `{"":{}}`, `"\ud83d\ud83d\ude00"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		var want, got any
		if !utf8.ValidString(input) || !Valid([]byte(input)) || json.Unmarshal([]byte(input), &want) != nil {
			return
		}
		var w Writer
		rewrite(&w, Of([]byte(input)))
		if err := json.Unmarshal(w.Bytes, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s became %s: %v", input, w.Bytes, err)
		}
	})
}
