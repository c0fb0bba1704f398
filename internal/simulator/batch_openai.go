package simulator

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

type file struct {
	ID        string `json:"id"`
	Object    string `json:"object"`
	Bytes     int    `json:"bytes"`
	CreatedAt int64  `json:"created_at"`
	Filename  string `json:"filename"`
	Purpose   string `json:"purpose"`
	Status    string `json:"status"`

	content []byte
	at      time.Time
}

func (s *Server) storeFile(name, purpose string, content []byte) *file {
	now := time.Now()
	f := &file{newID("file-"), "file", len(content), now.Unix(), name, purpose, "processed", content, now}
	if s.store.files == nil {
		s.store.files = map[string]*file{}
	}
	s.store.files[f.ID] = f
	s.countBatch(func(stats *BatchStats) { stats.Stored++ })
	return f
}

// storeResults moves results to a file, and returns its id, or nothing if there are none.
func (s *Server) storeResults(b *batch, kind string, results *bytes.Buffer) string {
	content := results.Bytes()
	*results = bytes.Buffer{}
	if len(content) == 0 {
		return ""
	}
	return s.storeFile(b.id+"_"+kind+".jsonl", "batch_output", content).ID
}

// serveFile returns the file's content, if that is what is asked for.
func (s *Server) serveFile(w http.ResponseWriter, r *http.Request, body []byte, id, action string) (content []byte) {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	switch f, call := s.store.files[id], r.Method+" "+action; {
	case id == "" && r.Method == http.MethodPost:
		s.upload(w, r, body)
	case id == "" && r.Method == http.MethodGet:
		purpose := r.URL.Query().Get("purpose")
		files := slices.SortedFunc(maps.Values(s.store.files), func(a, b *file) int { return a.at.Compare(b.at) })
		files = slices.DeleteFunc(files, func(f *file) bool { return purpose != "" && f.Purpose != purpose })
		writePage(w, r, files, func(f *file) (string, any) { return f.ID, f })
	case f != nil && call == "GET ":
		writeJSON(w, http.StatusOK, f)
	case f != nil && call == "GET content":
		return f.content
	case f != nil && call == "DELETE ":
		delete(s.store.files, id)
		s.countBatch(func(stats *BatchStats) { stats.Stored-- })
		writeJSON(w, http.StatusOK, deleted{ID: id, Object: "file", Deleted: true})
	default:
		writeError(w, Chat, notFound, "there is no such file")
	}
	return nil
}

func (s *Server) upload(w http.ResponseWriter, r *http.Request, body []byte) {
	r.Body = io.NopCloser(bytes.NewReader(body))
	form, err := r.MultipartReader()
	fields, name := map[string][]byte{}, ""
	for err == nil {
		part, end := form.NextPart()
		if end != nil {
			break
		} else if part.FormName() == "file" {
			name = part.FileName()
		}
		fields[part.FormName()], err = io.ReadAll(part)
	}
	switch {
	case err != nil || len(fields["file"]) == 0 || string(fields["purpose"]) != "batch":
		writeError(w, Chat, badRequest, "the form needs a file that is not empty, and the purpose batch")
	case len(s.store.files) >= maxStored:
		writeError(w, Chat, badRequest, "the simulated provider holds too many files; delete some")
	default:
		writeJSON(w, http.StatusOK, s.storeFile(name, "batch", fields["file"]))
	}
}

type batchMistake struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Line    int    `json:"line,omitempty"`
}

// createOpenAI takes any file. As at OpenAI, a batch with mistakes or with no room fails afterwards.
func (s *Server) createOpenAI(w http.ResponseWriter, body []byte) {
	request := gjson.ParseBytes(body)
	input := s.store.files[request.Get("input_file_id").Str]
	if input == nil || request.Get("endpoint").Str == "" || request.Get("completion_window").Str != "24h" {
		writeError(w, Chat, badRequest, "a batch needs the input_file_id of a stored file, an endpoint, and the completion_window 24h")
		return
	}
	b := &batch{id: newID("batch_"), createdAt: time.Now(), endpoint: request.Get("endpoint").Str, inputFile: input.ID}
	if metadata := request.Get("metadata"); metadata.IsObject() {
		b.metadata = json.RawMessage(metadata.Raw)
	}
	b.read(input.content)
	if len(b.mistakes) == 0 && !s.hasRoom(b) {
		message := fmt.Sprintf("Enqueued token limit reached. Limit: %d enqueued tokens.", s.options.Batch.MaxEnqueuedTokens)
		b.mistakes = []batchMistake{{Code: "token_limit_exceeded", Message: message}}
	}
	taken := b.asOpenAI()
	taken.Status, taken.Errors = "validating", nil
	if len(b.mistakes) > 0 {
		b.lines, b.total, b.endedAt = nil, 0, time.Now()
		s.countBatch(func(stats *BatchStats) { stats.Refused++ })
	} else {
		s.countBatch(func(stats *BatchStats) { stats.Made++ })
	}
	s.keep(b)
	writeJSON(w, http.StatusOK, taken)
}

func (b *batch) read(content []byte) {
	seen, number := map[string]bool{}, 0
	for text := range bytes.Lines(content) {
		number++
		line := gjson.ParseBytes(text)
		id, url, code := line.Get("custom_id").Str, line.Get("url").Str, ""
		b.add(id, url, []byte(line.Get("body").Raw))
		switch model := b.lines[number-1].request.Model; {
		case !gjson.ValidBytes(text) || id == "":
			code = "invalid_json_line"
		case seen[id]:
			code = "duplicate_custom_id"
		case strings.TrimPrefix(url, "/v1") != strings.TrimPrefix(b.endpoint, "/v1"):
			code = "mismatched_url"
		case model != b.lines[0].request.Model:
			code = "mismatched_model"
		case b.lines[number-1].request.Stream:
			code = "invalid_request"
		}
		seen[id] = true
		if code != "" {
			b.mistakes = append(b.mistakes, batchMistake{code, "The simulated provider cannot take this line.", number})
		}
	}
}

type mistakeList struct {
	Object string         `json:"object"`
	Data   []batchMistake `json:"data"`
}

type openAIBatch struct {
	ID         string          `json:"id"`
	Object     string          `json:"object"`
	Endpoint   string          `json:"endpoint"`
	InputFile  string          `json:"input_file_id"`
	Window     string          `json:"completion_window"`
	Status     string          `json:"status"`
	OutputFile string          `json:"output_file_id,omitempty"`
	ErrorFile  string          `json:"error_file_id,omitempty"`
	Errors     *mistakeList    `json:"errors"`
	CreatedAt  int64           `json:"created_at"`
	Metadata   json.RawMessage `json:"metadata"`
	Counts     struct {
		Total     int `json:"total"`
		Completed int `json:"completed"`
		Failed    int `json:"failed"`
	} `json:"request_counts"`
}

func (b *batch) asOpenAI() openAIBatch {
	object := openAIBatch{
		ID: b.id, Object: "batch", Endpoint: b.endpoint, InputFile: b.inputFile, Window: "24h", Status: "in_progress",
		OutputFile: b.outputFile, ErrorFile: b.errorFile, CreatedAt: b.createdAt.Unix(), Metadata: b.metadata,
	}
	object.Counts.Total, object.Counts.Completed, object.Counts.Failed = b.total, b.completed, b.failed
	switch ended, cancelled := !b.endedAt.IsZero(), !b.cancelledAt.IsZero(); {
	case len(b.mistakes) > 0:
		object.Status, object.Errors = "failed", &mistakeList{"list", b.mistakes}
	case ended && cancelled:
		object.Status = "cancelled"
	case cancelled:
		object.Status = "cancelling"
	case ended:
		object.Status = "completed"
	}
	return object
}
