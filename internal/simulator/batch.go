package simulator

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// BatchOptions say how the batch APIs behave. With none, a batch has ended when it is first asked after.
type BatchOptions struct {
	// Time is how long a batch takes. Its lines finish evenly meanwhile. CancelTime is how long a cancel takes.
	Time, CancelTime time.Duration
	// MaxEnqueuedTokens bounds the input tokens of all open batches.
	MaxEnqueuedTokens int
	// Progress, if set, takes the place of Time. It returns the share of each batch's lines that have finished.
	Progress func() float64
	// Line, if set, writes the reply to each line. A reply with a 2xx is billed, and one with no body is lost.
	Line func(http.ResponseWriter, Request)
}

// BatchStats count the work of the batch APIs.
type BatchStats struct {
	// Made counts the batches that ran, and Refused those that were turned away.
	Made    int `json:"made"`
	Refused int `json:"refused"`
	// Lines are those that were billed.
	Lines        int `json:"lines"`
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
	// Stored counts the files, and Anthropic's batches, that have not been deleted.
	Stored int `json:"stored"`
}

// batch is a batch of either API.
type batch struct {
	id        string
	anthropic bool
	createdAt time.Time
	// These are OpenAI's alone.
	endpoint, inputFile, outputFile, errorFile string
	metadata                                   json.RawMessage
	mistakes                                   []batchMistake

	// lines are those that have not finished.
	lines                    []batchLine
	total, completed, failed int
	tokens                   int
	output, errors           bytes.Buffer
	cancelledAt, endedAt     time.Time
}

type batchLine struct {
	id      string
	request Request
	// mistake is found only when the line runs.
	mistake error
}

// batchStore is the files and batches of one account.
type batchStore struct {
	mu    sync.Mutex
	files map[string]*file
	// batches are oldest first.
	batches []*batch
}

func newID(prefix string) string { return prefix + "sim" + strconv.FormatUint(rand.Uint64(), 36) }

func (b *batch) add(id, path string, body []byte) {
	request, err := ParseRequest(path, body)
	if request.Stream {
		err = errors.New("a line of a batch cannot have stream: true")
	}
	b.lines, b.total, b.tokens = append(b.lines, batchLine{id, request, err}), b.total+1, b.tokens+request.PromptTokens
}

// hasRoom reports whether a batch fits beside the open ones.
func (s *Server) hasRoom(next *batch) bool {
	tokens := next.tokens
	for _, b := range s.store.batches {
		s.advance(b)
		if b.endedAt.IsZero() {
			tokens += b.tokens
		}
	}
	return tokens <= cmp.Or(s.options.Batch.MaxEnqueuedTokens, tokens)
}

func (s *Server) countBatch(change func(*BatchStats)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.stats.Batch)
}

// advance runs the lines that are due by now. Nothing runs between requests.
func (s *Server) advance(b *batch) {
	if !b.endedAt.IsZero() {
		return
	}
	options, share := s.options.Batch, 1.0
	if options.Progress != nil {
		share = options.Progress()
	} else if options.Time > 0 {
		share = float64(time.Since(b.createdAt)) / float64(options.Time)
	}
	cancelled := !b.cancelledAt.IsZero()
	for !cancelled && len(b.lines) > 0 && b.total-len(b.lines) < int(share*float64(b.total)) {
		s.runLine(b, b.lines[0])
		b.lines[0], b.lines = batchLine{}, b.lines[1:]
	}
	if len(b.lines) > 0 && (!cancelled || time.Since(b.cancelledAt) < options.CancelTime) {
		return
	}
	for _, line := range b.lines {
		b.writeResult(line.id, nil)
	}
	b.lines, b.endedAt = nil, time.Now()
	if !b.anthropic {
		b.outputFile, b.errorFile = s.storeResults(b, "output", &b.output), s.storeResults(b, "error", &b.errors)
	}
}

func (s *Server) runLine(b *batch, line batchLine) {
	reply, written := &recorder{header: http.Header{}, status: http.StatusOK}, 0
	s.mu.Lock()
	fails := s.drawFault() != noFault
	s.mu.Unlock()
	switch {
	case line.mistake != nil:
		writeError(reply, line.request.Route, badRequest, line.mistake.Error())
	case s.options.Batch.Line != nil:
		s.options.Batch.Line(reply, line.request)
	case fails:
		writeError(reply, line.request.Route, serverError, "the simulated provider failed on purpose")
	default:
		answer := NewAnswer(reply, line.request)
		for i := range s.lengthOf(answer) {
			answer.Add(s.token(i, line.request.Prompt))
		}
		answer.End()
		written = answer.tokens
	}
	if reply.Len() == 0 {
		return
	}
	b.writeResult(line.id, reply)
	if reply.status != http.StatusOK {
		b.failed++
		return
	}
	b.completed++
	s.countBatch(func(stats *BatchStats) {
		stats.Lines, stats.InputTokens, stats.OutputTokens = stats.Lines+1, stats.InputTokens+line.request.PromptTokens, stats.OutputTokens+written
	})
}

// writeResult writes a line of the results. A nil reply is that of a line which was cancelled.
func (b *batch) writeResult(id string, reply *recorder) {
	var text string
	to := &b.output
	switch ok := reply != nil && reply.status == http.StatusOK; {
	case b.anthropic && reply == nil:
		text = `"result":{"type":"canceled"}`
	case b.anthropic && ok:
		text = `"result":{"type":"succeeded","message":` + reply.line() + `}`
	case b.anthropic:
		text = `"result":{"type":"errored","error":` + reply.line() + `}`
	case reply == nil:
		to, text = &b.errors, `"response":null,"error":{"code":"batch_cancelled","message":"The batch was cancelled before this line ran."}`
	default:
		text = fmt.Sprintf(`"response":{"status_code":%d,"request_id":%q,"body":%s},"error":null`, reply.status, newID("req_"), reply.line())
		if !ok {
			to = &b.errors
		}
	}
	if !b.anthropic {
		text = `"id":"` + newID("batch_req_") + `",` + text
	}
	fmt.Fprintf(to, "{\"custom_id\":%s,%s}\n", encode(id), text)
}

// recorder keeps a reply.
type recorder struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorder) Header() http.Header    { return r.header }
func (r *recorder) WriteHeader(status int) { r.status = status }
func (r *recorder) line() string           { return string(bytes.TrimSpace(r.Bytes())) }
