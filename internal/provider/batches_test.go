package provider

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

func batchesAt(t *testing.T, p config.Provider, handler http.HandlerFunc) *Batches {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	p.BaseURL = server.URL
	client, err := New("main", p, config.Timeouts{}, 100<<10)
	if err != nil {
		t.Fatal(err)
	}
	return client.Batches(time.Second)
}

func TestAzureGetsItsOwnPathsAndTimeToImportAFile(t *testing.T) {
	var asked []string
	batches := batchesAt(t, config.Provider{API: "azure", APIVersion: "2025-04-01", APIKey: "secret"}, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("Api-Key") != "secret" || r.ContentLength != int64(len(body)) {
			t.Errorf("got the headers %v and the length %d", r.Header, r.ContentLength)
		}
		asked = append(asked, fmt.Sprint(r.Method, " ", r.URL, " ", gjson.GetBytes(body, "endpoint")))
		fmt.Fprintf(w, `{"id": "made", "status": %q}`, []string{"pending", "processed", "Validating"}[len(asked)-1])
	})
	batch := NewBatch{Tag: "tag", Route: wire.Chat, Content: strings.NewReader("{}\n"), Size: 3}
	var err error
	if batch.File, err = batches.Upload(t.Context(), batch); err != nil {
		t.Fatal(err)
	}
	made, err := batches.Create(t.Context(), batch)
	want := []string{
		"POST /openai/files?api-version=2025-04-01 ", "GET /openai/files/made?api-version=2025-04-01 ",
		"POST /openai/batches?api-version=2025-04-01 /chat/completions",
	}
	if err != nil || made.Status != "validating" || !slices.Equal(asked, want) {
		t.Errorf("got %+v and %v after %q", made, err, asked)
	}
}

func TestABatchIsReadLoosely(t *testing.T) {
	for object, want := range map[string]string{
		`{"status": "Validating", "output_file_id": "", "request_counts": {"total": null}}`:                                   "open",
		`{"status": "completed", "request_counts": {"completed": 2}}`:                                                         "open",
		`{"status": "completed", "errors": [], "output_file_id": "o", "error_file_id": "e"}`:                                  "ended [o e]",
		`{"status": "expired", "error_file_id": "e"}`:                                                                         "ended [e]",
		`{"processing_status": "ended", "request_counts": {"succeeded": 1}}`:                                                  "ended []",
		`{"status": "failed", "errors": [{"code": "token_limit_exceeded", "message": "Limit: 90,000 enqueued tokens. Try"}]}`: "over 90000",
		`{"status": "failed", "output_file_id": "o", "request_counts": {"completed": null}}`:                                  "ended [o]",
		`{"status": "failed", "errors": [{"code": "token_limit_exceeded"}], "request_counts": {"failed": 5}}`:                 "over 0",
		`{"status": "failed", "errors": {"data": [{"code": "model_not_found", "line": 1}]}}`:                                  "barred",
		`{"status": "failed", "errors": {"data": [{"code": "invalid_request", "line": 3}]}}`:                                  `line 2: {"error":{"code": "invalid_request", "line": 3}}`,
	} {
		got, batch := "open", (&Batches{client: &Client{}}).describe(gjson.Parse(object))
		switch why := batch.Refusal; {
		case why != nil && why.Fault == BatchOverLimit:
			got = fmt.Sprint("over ", why.TokenLimit)
		case why != nil && why.Fault == BatchBarred:
			got = "barred"
		case why != nil:
			got = "line 2: " + string(why.Lines[2])
		case batch.Ended:
			got = fmt.Sprint("ended ", batch.Files)
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", object, got, want)
		}
	}
}

func TestOnlyAClearRefusalShowsThatNoBatchWasMade(t *testing.T) {
	for _, test := range []struct {
		status int
		body   string
		want   BatchFault
	}{
		{500, ``, BatchUnsure}, {408, ``, BatchUnsure}, {302, ``, BatchUnsure}, {200, `{"id`, BatchUnsure}, {200, `{}`, BatchUnsure},
		{429, ``, BatchBusy}, {401, ``, BatchBarred}, {403, ``, BatchBarred}, {404, ``, BatchMissing}, {413, ``, BatchOverLimit},
		{400, `{"error": {"code": "token_limit_exceeded"}}`, BatchOverLimit}, {400, `{"error": {"message": "no"}}`, BatchInvalid},
	} {
		batches := batchesAt(t, config.Provider{}, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(test.status)
			fmt.Fprint(w, test.body)
		})
		if _, err := batches.Create(t.Context(), NewBatch{}); !HasFault(err, test.want) {
			t.Errorf("%d %s: got %#v, want the fault %d", test.status, test.body, err, test.want)
		}
	}
}

func TestATagIsLookedForOnLaterPagesButNotBeforeItsTime(t *testing.T) {
	pages := map[string]string{
		"":  `{"id": "a", "created_at": 900}, {"id": "b", "created_at": 800}`,
		"b": `{"id": "c", "created_at": 700, "metadata": {"sluice_intent": "tag"}}, {"id": "d", "created_at": 100}`,
	}
	batches := batchesAt(t, config.Provider{}, func(w http.ResponseWriter, r *http.Request) {
		page, known := pages[r.URL.Query().Get("after")]
		if !known {
			t.Errorf("asked for %s", r.URL)
		}
		fmt.Fprintf(w, `{"data": [%s], "has_more": true}`, page)
	})
	if ids, err := batches.Find(t.Context(), Sought{Tag: "tag", From: time.Unix(500, 0)}); err != nil || !slices.Equal(ids, []string{"c"}) {
		t.Errorf("got %v, %v", ids, err)
	}
}

type lineList []string

func (*lineList) Reserve(int64) error { return nil }

func (l *lineList) Take(line BatchLine) error {
	*l = append(*l, fmt.Sprint(line.ID, " ", line.Status, " ", line.TooLarge, " ", string(line.Body)))
	return nil
}

func TestResultsAreReadWhateverTheirNeighbours(t *testing.T) {
	results := "\ufeff" + `{"custom_id": "a", "response": {"status_code": 200, "body": {"x": 1}}, "error": null}` + "\r\n\r\nnot JSON\n" +
		`{"custom_id": "b", "response": {"status_code": 200, "body": "` + string(bytes.Repeat([]byte("x"), 300<<10)) + "\"}}\n" +
		`{"custom_id": "c", "response": null, "error": {"code": "batch_expired"}}` + "\n" +
		`{"custom_id": "d", "response": null, "error": {"code": "content_filter"}}`
	batches := batchesAt(t, config.Provider{}, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, results) })
	var got lineList
	want := lineList{`a 200 false {"x": 1}`, "b 200 true ", "c 0 false ", `d 400 false {"error":{"code": "content_filter"}}`}
	if err := batches.Results(t.Context(), RemoteBatch{Files: []string{"f"}}, &got); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}
