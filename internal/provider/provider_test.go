package provider

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

const (
	hello    = `{"model":"smart","max_tokens":5,"messages":[{"role":"user","content":"Hi"}]}`
	testKey  = "sk-test/0123456789"
	patience = 20 * time.Second // only bounds a failing test
	short    = 50 * time.Millisecond
)

type setup struct {
	provider config.Provider // BaseURL is what follows the server's address
	timeouts config.Timeouts
	maxBody  int64
}

func (s setup) serve(t testing.TB, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	s.provider.BaseURL, s.provider.APIKey = server.URL+s.provider.BaseURL, cmp.Or(s.provider.APIKey, testKey)
	s.timeouts.Call = cmp.Or(s.timeouts.Call, patience)
	client, err := New("main", s.provider, s.timeouts, cmp.Or(s.maxBody, 32<<20))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func speaking(api wire.API) setup { return setup{provider: config.Provider{API: string(api)}} }

// reply answers with a status, a body, and headers given as name, value.
func reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func send(w http.ResponseWriter, events string) {
	_, _ = io.WriteString(w, events)
	w.(http.Flusher).Flush()
}

// stall sends events, if any, and then nothing until the client hangs up.
func stall(events string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if events != "" {
			send(w, events)
		}
		<-r.Context().Done()
	}
}

func reset(events string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		send(w, events)
		panic(http.ErrAbortHandler)
	}
}

type request struct {
	uri, body string
	header    http.Header
}

func recording(requests chan<- request, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- request{r.RequestURI, string(body), r.Header}
		next(w, r)
	}
}

type recorder struct {
	starts   int
	events   string
	onEvents func() error
}

func (r *recorder) Start(map[string]string) error {
	r.starts++
	return nil
}

func (r *recorder) Events(events []byte) error {
	r.events += string(events)
	if r.onEvents != nil {
		return r.onEvents()
	}
	return nil
}

func chatCall(stream bool) Call {
	return Call{Endpoint: wire.Chat, Model: "real", Body: []byte(hello), Stream: stream, InputEstimate: 42}
}

func wantVerdict(t *testing.T, got Result, kind Kind, code string) {
	t.Helper()
	if got.Kind != kind || got.Code != code {
		t.Errorf("got %v, %q (%s); want %v, %q", got.Kind, got.Code, got.Message, kind, code)
	}
}
