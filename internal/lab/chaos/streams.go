package main

import (
	"bufio"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/chaos/history"
)

// streamReader puts a stream's text together. It shares no code with the parser under test.
type streamReader struct {
	history.Reading
	lastID, errorCode string
}

// read takes events until the stream ends, or as many as limit says if that is not zero.
func (s *streamReader) read(body io.Reader, limit int) {
	lines := bufio.NewReader(body)
	var id, data string
	for events := 0; limit == 0 || events < limit; {
		line, err := lines.ReadString('\n')
		if err == io.EOF {
			s.Ending = history.Closed
			return
		} else if err != nil {
			break
		}
		switch field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); {
		case field == "id":
			id = value
		case field == "data":
			data = value
		case line == "\n" && data == "[DONE]":
			s.Ending = history.Complete
			return
		case line == "\n" && gjson.Get(data, "error").Exists():
			s.Ending, s.errorCode = history.Error, gjson.Get(data, "error.code").String()
			return
		case line == "\n" && data != "":
			s.Text += gjson.Get(data, "choices.0.delta.content").String()
			s.lastID, data = id, ""
			events++
		}
	}
	s.Ending = history.Broken
}

// follow reads a kept job's stream as an EventSource would. It hangs up once on purpose, and starts
// afresh when it is told that the answer was begun anew.
func (c *client) follow() {
	const hangUpAfter = 3
	var stream streamReader
	for limit := hangUpAfter; ; {
		call := get(c.path("/stream"))
		if stream.lastID != "" {
			call.header = http.Header{"Last-Event-Id": {stream.lastID}}
		}
		response, refusal := c.open(call)
		if response != nil {
			if stream.lastID != "" {
				stream.Resumes++
			}
			stream.read(response.Body, limit)
			response.Body.Close()
			limit = 0
		}
		// A stream that merely closes is one to resume, unless there is said to be no more of it.
		noMore := response != nil && response.StatusCode == http.StatusNoContent
		if noMore || stream.Ending == history.Complete || stream.Ending == history.Error {
			c.Readings = append(c.Readings, stream.Reading)
			if stream.errorCode != api.StreamInterrupted.Name {
				return
			}
			stream = streamReader{}
		}
		if isFinal(refusal) {
			c.Unfinished = "the rest of its stream"
		}
		if !c.backOff(call) {
			return
		}
	}
}
