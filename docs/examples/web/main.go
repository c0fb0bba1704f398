// Command web serves a page that sends a job its two inputs and streams the answer. This back end
// holds the API key and fixes the prompt; the page gets only the token of its own job.
//
//	export SLUICE_KEY=any-secret-of-yours
//	sluice serve --config docs/examples/web/sluice.yaml
//	go run ./docs/examples/web
//
// Then open http://127.0.0.1:3000.
package main

import (
	_ "embed"
	"encoding/json"
	"flag"
	"log"
	"net/http"
	"os"
	"strings"
)

//go:embed index.html
var page []byte

const submission = `{
	"url": "/v1/chat/completions",
	"inputs": ["web", "security"],
	"body": {"model": "analyst", "stream": true, "messages": [
		{"role": "user", "content": "Is this page safe?\nIts text: {{web}}\nIts security report: {{security}}"}
	]}
}`

// ticket is all that the page learns.
type ticket struct {
	URL   string `json:"url"`
	Token string `json:"token"`
}

func main() {
	listen := flag.String("listen", "127.0.0.1:3000", "where to serve the page")
	sluice := flag.String("sluice", "http://127.0.0.1:8080", "where this back end and the browser reach Sluice")
	flag.Parse()
	log.Fatal(http.ListenAndServe(*listen, newSite(*sluice, os.Getenv("SLUICE_KEY"))))
}

func newSite(sluice, key string) http.Handler {
	site := http.NewServeMux()
	site.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(page) })
	// A real site checks its user's session here, since each job costs money.
	site.HandleFunc("POST /analyses", func(w http.ResponseWriter, r *http.Request) {
		request, err := http.NewRequestWithContext(r.Context(), http.MethodPost, sluice+"/v1/jobs", strings.NewReader(submission))
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		request.Header.Set("Authorization", "Bearer "+key)
		// Asking again with the same key gives the same job. A real site adds its user's name, so that no other user gets it.
		request.Header.Set("Idempotency-Key", r.Header.Get("Idempotency-Key"))
		request.Header.Set("X-Sluice-Expires-In", "600") // for a page that is closed before it sends its inputs
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			http.Error(w, "Sluice does not answer", http.StatusBadGateway)
			return
		}
		defer reply.Body.Close()
		var job struct{ ID, Token string }
		if reply.StatusCode != http.StatusAccepted || json.NewDecoder(reply.Body).Decode(&job) != nil {
			http.Error(w, "Sluice answered "+reply.Status, http.StatusBadGateway)
			return
		}
		_ = json.NewEncoder(w).Encode(ticket{URL: sluice + "/v1/jobs/" + job.ID, Token: job.Token})
	})
	return http.NewCrossOriginProtection().Handler(site)
}
