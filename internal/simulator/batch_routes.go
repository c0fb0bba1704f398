package simulator

import (
	"cmp"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"
)

const (
	// maxBatchBody is above what any provider takes for one batch.
	maxBatchBody = 300 << 20
	// maxStored bounds the files and the batches that are remembered.
	maxStored = 10_000
)

// batchPath reads the end of a path: the collection, an id, and an action.
var batchPath = regexp.MustCompile(`(/messages/batches|/batches|/files)(?:/([^/]+))?(?:/(cancel|content|results))?$`)

// serveBatches answers a request to a batch API, and reports whether it was one.
func (s *Server) serveBatches(w http.ResponseWriter, r *http.Request) bool {
	found := batchPath.FindStringSubmatch(r.URL.Path)
	if found == nil {
		return false
	}
	collection, id, action := found[1], found[2], found[3]
	route := Chat // for the shape of errors
	if collection == "/messages/batches" {
		route = Messages
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBatchBody))
	reply := &recorder{header: w.Header(), status: http.StatusOK}
	var content []byte
	switch {
	case !s.authorized(r.Header):
		writeError(reply, route, unauthorized, "the simulated provider does not know this API key")
	case err != nil:
		writeError(reply, route, badRequest, err.Error())
	case collection == "/files":
		content = s.serveFile(reply, r, body, id, action)
	default:
		content = s.serveBatch(reply, r, body, route, id, action)
	}
	// The reply is sent outside the lock, since its reader may be slow.
	if content == nil {
		content = reply.Bytes()
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	w.WriteHeader(reply.status)
	_, _ = w.Write(content) // It fails only when the caller has left.
	return true
}

// serveBatch returns the results, if those are what is asked for.
func (s *Server) serveBatch(w http.ResponseWriter, r *http.Request, body []byte, route Route, id, action string) (content []byte) {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	anthropic := route == Messages
	describe := func(b *batch) (string, any) {
		s.advance(b)
		if anthropic {
			return b.id, b.asAnthropic(r)
		}
		return b.id, b.asOpenAI()
	}
	own := slices.DeleteFunc(slices.Clone(s.store.batches), func(b *batch) bool { return b.anthropic != anthropic })
	at := slices.IndexFunc(own, func(b *batch) bool { return b.id == id })
	switch {
	case id == "" && r.Method == http.MethodGet:
		writePage(w, r, own, describe)
		return nil
	case id == "" && r.Method == http.MethodPost && anthropic:
		s.createAnthropic(w, r, body)
		return nil
	case id == "" && r.Method == http.MethodPost:
		s.createOpenAI(w, body)
		return nil
	case at < 0:
		writeError(w, route, notFound, "there is no such batch")
		return nil
	}
	b := own[at]
	s.advance(b)
	switch call, ended := r.Method+" "+action, !b.endedAt.IsZero(); {
	case call == "GET ":
	case call == "POST cancel":
		if !ended && b.cancelledAt.IsZero() {
			b.cancelledAt = time.Now()
		}
	case anthropic && ended && call == "GET results":
		return b.output.Bytes()
	case anthropic && ended && call == "DELETE ":
		s.store.batches = slices.DeleteFunc(s.store.batches, func(other *batch) bool { return other == b })
		s.countBatch(func(stats *BatchStats) { stats.Stored-- })
		writeJSON(w, http.StatusOK, deleted{ID: id, Type: "message_batch_deleted"})
		return nil
	default:
		writeError(w, route, badRequest, "that cannot be done with the batch as it stands")
		return nil
	}
	_, object := describe(b)
	writeJSON(w, http.StatusOK, object)
	return nil
}

func (s *Server) keep(b *batch) {
	s.store.batches = append(s.store.batches[max(0, len(s.store.batches)-maxStored):], b)
}

type deleted struct {
	ID      string `json:"id"`
	Type    string `json:"type,omitempty"`
	Object  string `json:"object,omitempty"`
	Deleted bool   `json:"deleted,omitempty"`
}

// writePage lists items, which are oldest first, from the newest on.
func writePage[T any](w http.ResponseWriter, r *http.Request, items []T, describe func(T) (id string, object any)) {
	query := r.URL.Query()
	limit, _ := strconv.Atoi(query.Get("limit")) // a wrong one is the default
	after := cmp.Or(query.Get("after"), query.Get("after_id"))
	page := struct {
		Object  string `json:"object"`
		Data    []any  `json:"data"`
		FirstID string `json:"first_id"`
		LastID  string `json:"last_id"`
		HasMore bool   `json:"has_more"`
	}{Object: "list", Data: []any{}}
	for _, item := range slices.Backward(items) {
		switch id, object := describe(item); {
		case after != "":
			if id == after {
				after = ""
			}
		case len(page.Data) < cmp.Or(max(limit, 0), 20):
			page.Data, page.FirstID, page.LastID = append(page.Data, object), cmp.Or(page.FirstID, id), id
		default:
			page.HasMore = true
		}
	}
	writeJSON(w, http.StatusOK, page)
}
