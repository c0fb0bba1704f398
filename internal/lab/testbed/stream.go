package testbed

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// Event is one server-sent event, or one comment.
type Event struct {
	ID, Name, Data string
	IsComment      bool
}

// Get reads a field of the data by its gjson path.
func (e Event) Get(path string) gjson.Result { return gjson.Get(e.Data, path) }

// Text is what the event adds to the answer, in any API's form.
func (e Event) Text() string {
	return firstText([]byte(e.Data), "choices.0.delta.content", "choices.0.text", "delta.text", "delta")
}

// Text joins the text of events.
func Text(events []Event) string {
	var text strings.Builder
	for _, event := range events {
		text.WriteString(event.Text())
	}
	return text.String()
}

// Stream is a streamed reply. It reads only when asked, so a test that stops asking is a stalled reader.
type Stream struct {
	// HangUp closes the connection.
	HangUp func()

	t        TB
	opened   chan struct{}
	response *http.Response
	lines    *bufio.Reader
	err      error
}

// Stream sends a request in the background, so that the test can play the provider meanwhile.
func (c *Client) Stream(method, path string, body any) *Stream {
	ctx, hangUp := context.WithTimeout(context.Background(), Patience)
	c.t.Cleanup(hangUp)
	s := &Stream{HangUp: hangUp, t: c.t, opened: make(chan struct{})}
	go func() {
		defer close(s.opened)
		s.response, s.err = c.open(ctx, method, path, body) //nolint:bodyclose // Ending ctx closes it.
		if s.err == nil {
			s.lines = bufio.NewReader(s.response.Body)
		}
	}()
	return s
}

// Head waits for the status and headers. It has a body only if the status is not 200.
func (s *Stream) Head() Reply {
	s.t.Helper()
	<-s.opened
	Check(s.t, "open a stream", s.err)
	head := Reply{Status: s.response.StatusCode, Header: s.response.Header, t: s.t, request: "stream"}
	if head.Status != http.StatusOK {
		var err error
		head.Body, err = io.ReadAll(s.lines)
		Check(s.t, "read a refusal", err)
	}
	return head
}

// Read returns the next event or comment, and io.EOF after a body that ended properly.
func (s *Stream) Read() (Event, error) {
	s.t.Helper()
	s.Head().Want(http.StatusOK)
	var event Event
	var data []string
	for {
		line, err := s.lines.ReadString('\n')
		if err != nil {
			return Event{}, err
		}
		line = strings.TrimRight(line, "\r\n")
		field, value, _ := strings.Cut(line, ":")
		value = strings.TrimPrefix(value, " ")
		switch {
		case line == "" && data != nil:
			event.Data = strings.Join(data, "\n")
			return event, nil
		case line != "" && field == "" && data == nil && event == Event{}:
			return Event{IsComment: true}, nil
		case field == "id":
			event.ID = value
		case field == "event":
			event.Name = value
		case field == "data":
			data = append(data, value)
		}
	}
}

// Next returns the next event, passing over comments.
func (s *Stream) Next() Event {
	s.t.Helper()
	for {
		event, err := s.Read()
		Check(s.t, "read an event", err)
		if !event.IsComment {
			return event
		}
	}
}

// NextText returns the next piece of the answer, passing over events that have none.
func (s *Stream) NextText() string {
	s.t.Helper()
	for {
		if text := s.Next().Text(); text != "" {
			return text
		}
	}
}

// Rest returns the remaining events, without comments. The body must end properly.
func (s *Stream) Rest() (events []Event) {
	s.t.Helper()
	for {
		event, err := s.Read()
		if errors.Is(err, io.EOF) {
			return events
		}
		Check(s.t, "read an event", err)
		if !event.IsComment {
			events = append(events, event)
		}
	}
}
