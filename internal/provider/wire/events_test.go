package wire

import "testing"

func TestEndsStream(t *testing.T) {
	for events, want := range map[string]bool{
		"data: {}\n\ndata: [DONE]\n\n":                                         true,
		"event: message_stop\ndata: {\"type\":\"message_stop\"}\n\n":           true,
		"data: {\"type\":\"response.completed\"}\n\n":                          true,
		"data: {\"type\":\"content_block_stop\"}\n\n":                          false,
		"data: {\"choices\":[{\"delta\":{\"content\":\"data: [DONE]\"}}]}\n\n": false,
		"": false,
	} {
		if got := EndsStream([]byte(events)); got != want {
			t.Errorf("%q: got %t", events, got)
		}
	}
}
