package main

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/sluice-llm/sluice/internal/lab/chaos/history"
)

func TestReaderTellsHowAStreamEnded(t *testing.T) {
	const token = ": keep-alive\n\nid: 7-0\ndata: {\"choices\": [{\"delta\": {\"content\": \"hi\"}}]}\n\n"
	for want, rest := range map[history.Ending]io.Reader{
		history.Complete: strings.NewReader("data: [DONE]\n\n"),
		history.Error:    strings.NewReader("data: {\"error\": {\"code\": \"stream_interrupted\"}}\n\n"),
		history.Closed:   strings.NewReader("id: 8-0\ndata: [DONE]"),
		history.Broken:   iotest.ErrReader(io.ErrUnexpectedEOF),
	} {
		var stream streamReader
		stream.read(io.MultiReader(strings.NewReader(token), rest), 0)
		if stream.Ending != want || stream.Text != "hi" || stream.lastID != "7-0" {
			t.Errorf("want %s, got %+v", want, stream)
		}
	}
}
