package simulator

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
)

const (
	// maxBody is above what Sluice passes on by default.
	maxBody = 128 << 20
	// echoBytes is how much of the prompt an answer repeats.
	echoBytes = 80
)

// Marker is the first token of every answer.
const Marker = "[simulated]"

var filler = []string{" No", " model", " wrote", " this", " answer;", " it", " only", " fills", " space."}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	isGet := r.Method == http.MethodGet
	if isGet && r.URL.Path == "/stats" {
		writeJSON(w, http.StatusOK, s.Stats())
		return
	}
	served := s.serveBatches(w, r)
	if served {
		return
	}
	request, err := readRequest(w, r)
	switch {
	case !s.authorized(r.Header):
		writeError(w, request.Route, unauthorized, "the simulated provider does not know this API key")
	case isGet && strings.HasSuffix(r.URL.Path, "/models"):
		writeJSON(w, http.StatusOK, models)
	case r.Method != http.MethodPost || errors.Is(err, errNoRoute):
		writeError(w, request.Route, notFound, errNoRoute.Error())
	case err != nil:
		writeError(w, request.Route, badRequest, err.Error())
	case request.Route == CountTokens:
		writeJSON(w, http.StatusOK, tokenCount{InputTokens: request.PromptTokens})
	default:
		s.call(r.Context(), w, request)
	}
}

func readRequest(w http.ResponseWriter, r *http.Request) (Request, error) {
	body := bytes.NewBuffer(make([]byte, 0, min(r.ContentLength, 1<<20)+bytes.MinRead))
	if _, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, maxBody)); err != nil {
		return Request{}, err
	}
	return ParseRequest(r.URL.Path, body.Bytes())
}

func (s *Server) authorized(header http.Header) bool {
	key := s.options.Key
	return key == "" || header.Get("Authorization") == "Bearer "+key ||
		header.Get("X-Api-Key") == key || header.Get("Api-Key") == key
}

func (s *Server) call(ctx context.Context, w http.ResponseWriter, request Request) {
	if s.options.StoreResponses && request.Route == Responses {
		if kind, message := s.stored.lacks(&request); message != "" {
			writeError(w, request.Route, kind, message)
			return
		}
	}
	admission := s.admit(request)
	if s.options.RateLimitHeaders {
		admission.announce(w.Header(), request.Route)
	}
	if admission.exceeded != "" {
		admission.refuse(w, request.Route)
		return
	}
	answer := NewAnswer(w, request)
	if s.options.StoreResponses {
		s.stored.add(answer)
	}
	finish := s.generate(ctx, answer, admission.fault)
	// Free the slot before the last byte is sent, or the caller's next call could find it taken.
	s.release(answer.tokens)
	finish()
}

// generate does the slow part of a reply, and returns the function that ends it.
func (s *Server) generate(ctx context.Context, answer *Answer, fault fault) (finish func()) {
	if fault == faultHang {
		<-ctx.Done()
	}
	if !async.Sleep(ctx, s.options.Latency) {
		return dropConnection
	}
	request := &answer.request
	if fault == faultFail {
		return func() { writeError(answer.w, request.Route, serverError, "the simulated provider failed on purpose") }
	}

	length := s.lengthOf(answer)
	if fault == faultCut {
		length = (length + 1) / 2
	}
	start := time.Now()
	for i := range length {
		if request.Stream && !async.Sleep(ctx, time.Until(start.Add(time.Duration(i)*s.options.Interval))) {
			return dropConnection
		}
		answer.Add(s.token(i, request.Prompt))
	}
	if fault == faultCut {
		return dropConnection
	}
	return answer.End
}

// lengthOf returns how many tokens an answer gets, and marks it if max_tokens cuts it short.
func (s *Server) lengthOf(answer *Answer) int {
	length, request := s.options.AnswerTokens, &answer.request
	if request.Route == Embeddings {
		length = 0
	} else if request.MaxTokens > 0 && request.MaxTokens < length {
		length, answer.truncated = request.MaxTokens, true
	}
	return length
}

// token is the i-th of an answer: the marker, the start of the prompt, and then filler.
func (s *Server) token(i int, prompt string) string {
	switch {
	case i == 0:
		return Marker
	case i == 1:
		return ` You said: "` + strings.ToValidUTF8(prompt[:min(len(prompt), echoBytes)], "") + `".`
	case s.options.Timestamps:
		return " " + strconv.FormatInt(time.Now().UnixNano(), 10)
	}
	return filler[(i-2)%len(filler)]
}

func dropConnection() { panic(http.ErrAbortHandler) }
