package testbed

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"
)

// WebhookSecret is the secret that a Receiver verifies with.
const WebhookSecret = "whsec_dGhlIHNlY3JldCBvZiBTbHVpY2UncyB0ZXN0IGJlZA=="

// Receiver is a webhook's receiver. A request that does not verify by the reference library fails the test.
type Receiver struct {
	URL string

	t       TB
	address string

	mu     sync.Mutex
	server *http.Server
	answer func(Delivery, http.ResponseWriter) (status int)
	tries  []Delivery
}

// Delivery is one try of one event.
type Delivery struct {
	ID, Type string
	Header   http.Header
	Body     []byte
	At       time.Time
	Accepted bool
	// Done is closed when the sender has left.
	Done <-chan struct{}
}

// Data reads a field of the event's data by its gjson path.
func (d Delivery) Data(path string) gjson.Result { return gjson.GetBytes(d.Body, "data."+path) }

// NewReceiver starts a receiver that accepts every event.
func NewReceiver(t TB) *Receiver {
	r := &Receiver{t: t, address: FreeAddress(t)}
	r.URL = "http://" + r.address + "/hooks"
	r.Start()
	t.Cleanup(r.Stop)
	return r
}

// Entry is the receiver's line under `webhooks:`, with further keys like "events: [job.ended]".
func (r *Receiver) Entry(name string, keys ...string) string {
	entry := fmt.Sprintf("  - {name: %q, url: %q, secret: %q", name, r.URL, WebhookSecret)
	for _, key := range keys {
		entry += ", " + key
	}
	return entry + "}\n"
}

// Start listens again after Stop.
func (r *Receiver) Start() {
	listener, err := net.Listen("tcp", r.address)
	Check(r.t, "start a receiver", err)
	server := &http.Server{Handler: http.HandlerFunc(r.serve)}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.server = server
	go func() { _ = server.Serve(listener) }()
}

// Stop closes its port and its connections.
func (r *Receiver) Stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.server.Close()
}

// Answer lets a function choose the status of each later reply, and set its headers. Nil accepts all.
func (r *Receiver) Answer(answer func(Delivery, http.ResponseWriter) (status int)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

func (r *Receiver) serve(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		panic(http.ErrAbortHandler) // the sender has died
	}
	verifier, err := standardwebhooks.NewWebhook(WebhookSecret)
	if err == nil {
		err = verifier.Verify(body, request.Header)
	}
	if err != nil || !gjson.ValidBytes(body) {
		r.t.Errorf("a receiver got an event that is not signed JSON: %v: %.200s", err, body)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	delivery := Delivery{
		ID: request.Header.Get(standardwebhooks.HeaderWebhookID), Type: gjson.GetBytes(body, "type").Str,
		Header: request.Header, Body: body, At: time.Now(), Done: request.Context().Done(),
	}
	r.mu.Lock()
	answer, status := r.answer, http.StatusNoContent
	r.mu.Unlock()
	if answer != nil {
		status = answer(delivery, w)
	}
	delivery.Accepted = status/100 == 2
	r.mu.Lock()
	r.tries = append(r.tries, delivery)
	r.mu.Unlock()
	w.WriteHeader(status)
}

// Tries returns every request that has been answered, in order.
func (r *Receiver) Tries() []Delivery {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.tries)
}

// Accepted returns the events that it has accepted, each once, in order.
func (r *Receiver) Accepted() []Delivery {
	seen := map[string]bool{}
	var accepted []Delivery
	for _, try := range r.Tries() {
		if try.Accepted && !seen[try.ID] {
			accepted, seen[try.ID] = append(accepted, try), true
		}
	}
	return accepted
}

// Await waits until it has accepted at least that many events, and returns them all.
func (r *Receiver) Await(count int) (accepted []Delivery) {
	r.t.Helper()
	Eventually(r.t, fmt.Sprint(count, " events at a receiver"), func() bool {
		accepted = r.Accepted()
		return len(accepted) >= count
	})
	return accepted
}
