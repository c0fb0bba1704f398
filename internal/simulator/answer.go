package simulator

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Answer writes text in the form that a request asked for: its route's, whole or streamed.
type Answer struct {
	w       http.ResponseWriter
	request Request
	id      string
	created int64

	text      strings.Builder
	tokens    int
	truncated bool
	opened    bool
	events    int
}

// format writes answers in one API's shape.
type format interface {
	whole(a *Answer) any
	open(a *Answer)
	token(a *Answer, text string)
	close(a *Answer)
}

var formats = map[Route]format{
	Chat:        chatFormat{},
	Completions: completionFormat{},
	Responses:   responseFormat{},
	Messages:    messageFormat{},
}

// NewAnswer writes nothing yet.
func NewAnswer(w http.ResponseWriter, request Request) *Answer {
	request.Stream = request.Stream && formats[request.Route] != nil
	return &Answer{w: w, request: request, id: "sim" + strconv.FormatUint(rand.Uint64(), 36), created: time.Now().Unix()}
}

// Add adds text that counts as one token. In a stream it is sent at once.
func (a *Answer) Add(text string) {
	if a.request.Stream {
		a.open()
		formats[a.request.Route].token(a, text)
		// A caller who has left is noticed through the request's context.
		_ = http.NewResponseController(a.w).Flush()
	}
	a.text.WriteString(text)
	a.tokens++
}

// End writes the whole answer, or the events that close its stream.
func (a *Answer) End() {
	switch route := a.request.Route; {
	case route == Embeddings:
		writeJSON(a.w, http.StatusOK, embed(a.request))
	case route == CountTokens:
		writeJSON(a.w, http.StatusOK, tokenCount{InputTokens: a.request.PromptTokens})
	case a.request.Stream:
		a.open()
		formats[route].close(a)
	default:
		writeJSON(a.w, http.StatusOK, formats[route].whole(a))
	}
}

func (a *Answer) open() {
	if a.opened {
		return
	}
	a.opened = true
	a.w.Header().Set("Content-Type", "text/event-stream")
	a.w.Header().Set("Cache-Control", "no-cache")
	formats[a.request.Route].open(a)
}

// send writes one event, which has no name in the chat and completions APIs.
func (a *Answer) send(name string, data any) {
	if name != "" {
		fmt.Fprintf(a.w, "event: %s\n", name)
	}
	fmt.Fprintf(a.w, "data: %s\n\n", encode(data))
	a.events++
}

// reason picks the API's word for why the answer ended.
func (a *Answer) reason(complete, truncated string) *string {
	if a.truncated {
		return &truncated
	}
	return &complete
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	encoded := encode(body)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(encoded)))
	w.WriteHeader(status)
	_, _ = w.Write(encoded) // It fails only when the caller has left.
}

func encode(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err) // Only this package's own plain types come here.
	}
	return encoded
}
