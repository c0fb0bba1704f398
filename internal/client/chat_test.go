package client

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// An edge that dies, or a proxy in front of it, can end a stream with no error event.
func TestOnlyAStreamThatReachesItsEndSucceeds(t *testing.T) {
	const text = `data: {"choices":[{"delta":{"content":"hi"},"finish_reason":null}],"error":null}` + "\n\n"
	for ending, want := range map[string]string{
		"data: [DONE]\n\n": "",
		`data: {"choices":[{"finish_reason":"stop"}]}`: "",
		"":                     "the answer broke off before its end",
		`data: {"choices":[{"`: "the answer broke off before its end",
		`data: {"error":{"message":"overloaded","code":529}}` + "\n\ndata: [DONE]\n\n": "overloaded (529)",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, ": keep-alive\n\n"+text+ending)
		}))
		defer server.Close()
		c, err := New(server.URL, "")
		if err != nil {
			t.Fatal(err)
		}
		var answer strings.Builder
		got := ""
		if err := c.AskStreaming(t.Context(), Question{}, &answer); err != nil {
			got = err.Error()
		}
		if got != want || answer.String() != "hi" {
			t.Errorf("ending with %q: got %q and the error %q, want %q", ending, &answer, got, want)
		}
	}
}
