package subjects

import (
	"regexp"
	"testing"
)

var plainToken = regexp.MustCompile(`^[-/_=a-zA-Z0-9]+$`)

func FuzzEscape(f *testing.F) {
	for _, text := range []string{"", "=", "acme", "a.b", "a=2Eb", "a.>", "*", " \r\n\x00", "模型", "\xff", "=="} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// What can be undone cannot map two texts to one token.
		if token := escape(text); !plainToken.MatchString(token) || unescape(token) != text {
			t.Errorf("%q becomes %q, which reads as %q", text, token, unescape(token))
		}
	})
}

func TestDerivedIDsKeepTheirPartsApart(t *testing.T) {
	if a, b := DerivedID("job", "ab", "c"), DerivedID("job", "a", "bc"); a == b || !IsID("job", a) {
		t.Errorf("got %s and %s", a, b)
	}
}

func TestOnlyAnIDIsLetIntoASubject(t *testing.T) {
	id := NewID("job")
	for _, text := range []string{"", "*", "job_", id[:len(id)-1], id[:10] + "." + id[11:], id[:10] + ">" + id[11:], "file" + id[3:]} {
		if IsID("job", text) {
			t.Errorf("%q passed", text)
		}
	}
}
