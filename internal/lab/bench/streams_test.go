package main

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestEveryFlawOfAStreamCountsAsALoss(t *testing.T) {
	for stream, want := range map[string]int{"1 2 3 end": 0, "1 3 end": 1, "1 2 2 3 end": 1, "2 1 3 end": 1, "1 2 3": 1, "1": 3} {
		body := ": keep-alive\n\n" + `data: {"content":" You said: \"1\"."}` + "\n\n"
		for token := range strings.FieldsSeq(stream) {
			if token == "end" {
				body += "data: [DONE]\n\n"
			} else {
				body += fmt.Sprintf("data: {\"content\":\" %s\"}\n\n", token)
			}
		}
		if got := readStamps(strings.NewReader(body), time.Time{}).lost(3); got != want {
			t.Errorf("%q loses %d, want %d", stream, got, want)
		}
	}
}
