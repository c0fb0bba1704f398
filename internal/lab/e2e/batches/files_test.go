package batches

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/openai/openai-go/v3"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func storedState(t *testing.T, sluice *testbed.Sluice, stream string) func() jetstream.StreamState {
	conn, err := nats.Connect(sluice.NATSURL)
	testbed.Check(t, "connect", err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	testbed.Check(t, "open JetStream", err)
	return func() jetstream.StreamState {
		found, err := js.Stream(t.Context(), stream)
		testbed.Check(t, "read "+stream, err)
		return found.CachedInfo().State
	}
}

const (
	formType = "multipart/form-data; boundary=b"
	fileHead = "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.jsonl\"\r\n\r\n"
	formEnd  = "--b--\r\n"
)

func purpose(name string) string {
	return "--b\r\nContent-Disposition: form-data; name=\"purpose\"\r\n\r\n" + name + "\r\n"
}

func TestAnUploadIsStoredAsItArrives(t *testing.T) {
	t.Parallel()
	sluice := testbed.Serve(t, testbed.OneProvider(testbed.NewProvider(t).URL, ""))
	blobs, half := storedState(t, sluice, "OBJ_SLUICE_BLOBS"), strings.Repeat("0123456789abcdef", 1<<18)
	body, sender := io.Pipe()
	upload := sluice.Client().With("Content-Type", formType).Begin(http.MethodPost, "/v1/files", body)
	_, err := io.WriteString(sender, fileHead+half)
	testbed.Check(t, "send the first half", err)
	testbed.Eventually(t, "the first half in storage", func() bool { return blobs().Bytes > uint64(len(half))*9/10 })
	_, err = io.WriteString(sender, half+"\r\n"+purpose("batch")+formEnd)
	testbed.Check(t, "send the rest", err)
	sender.Close()

	file := testbed.Decode[api.File](upload.Reply(), http.StatusOK)
	if content := sluice.Client().Get("/v1/files/" + file.ID + "/content").Body; file.Bytes != int64(2*len(half)) || string(content) != half+half {
		t.Errorf("got %+v with %d bytes", file, len(content))
	}
}

func TestARefusedUploadLeavesNothing(t *testing.T) {
	t.Parallel()
	sluice := testbed.Serve(t, testbed.OneProvider(testbed.NewProvider(t).URL, "")+"batches: {max_file: 1MiB}")
	client, content := sluice.Client().With("Content-Type", formType), fileHead+strings.Repeat("x", 300_000)+"\r\n"
	oversize := purpose("batch") + fileHead + strings.Repeat("x", 1<<20+1) + "\r\n" + formEnd
	for _, c := range []struct {
		form   any
		status int
		says   string
	}{
		{content + purpose("fine-tune") + formEnd, http.StatusBadRequest, "purpose"},
		{content + formEnd, http.StatusBadRequest, "purpose"},
		{purpose("batch") + formEnd, http.StatusBadRequest, "no file"},
		{purpose("batch") + content + content + formEnd, http.StatusBadRequest, "more than one"},
		{purpose("batch") + content, http.StatusBadRequest, "cut short"},
		{oversize, http.StatusRequestEntityTooLarge, "max_file"},
		{io.MultiReader(strings.NewReader(purpose("batch")+fileHead), strings.NewReader(strings.Repeat("x", 2<<20))), http.StatusRequestEntityTooLarge, "max_file"},
	} {
		if reply := client.Post("/v1/files", c.form); reply.Status != c.status || !strings.Contains(string(reply.Body), c.says) {
			t.Errorf("got %d %s, want %d saying %q", reply.Status, reply.Body, c.status, c.says)
		}
	}
	if left := storedState(t, sluice, "OBJ_SLUICE_BLOBS")().Msgs; left > 0 {
		t.Errorf("%d chunks are left", left)
	}
}

func TestTheSDKPagesThroughFilesAndBatches(t *testing.T) {
	t.Parallel()
	client := newSDK(t, testbed.Serve(t, testbed.OneProvider(testbed.NewProvider(t).URL, "")))
	var files, batches, gotFiles, gotBatches []string
	for range 5 {
		file := client.upload(lines(1))
		files, batches = append(files, file.ID), append(batches, client.start(file.ID).ID)
	}
	filePages := client.Files.ListAutoPaging(t.Context(), openai.FileListParams{Limit: openai.Int(2), Order: openai.FileListParamsOrderAsc})
	for filePages.Next() {
		gotFiles = append(gotFiles, filePages.Current().ID)
	}
	batchPages := client.Batches.ListAutoPaging(t.Context(), openai.BatchListParams{Limit: openai.Int(2)})
	for batchPages.Next() {
		gotBatches = append(gotBatches, batchPages.Current().ID)
	}
	if slices.Reverse(batches); !slices.Equal(gotFiles, files) || !slices.Equal(gotBatches, batches) {
		t.Errorf("got %v, %v (%v, %v)", gotFiles, gotBatches, filePages.Err(), batchPages.Err())
	}
}

func TestPastRetentionNothingOfABatchIsLeft(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	provider.Handle(echo)
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, "")+"batches: {retention: 5s}")
	client := newSDK(t, sluice)
	batch := client.awaitEnd(client.start(client.upload(lines(3)).ID).ID, openai.BatchStatusCompleted, 3, 0)
	for _, stream := range []string{"KV_SLUICE_BATCHES", "OBJ_SLUICE_BLOBS"} {
		state := storedState(t, sluice, stream)
		testbed.Eventually(t, stream+" to be empty", func() bool { return state().Msgs == 0 })
	}
	sluice.Client().Get("/v1/batches/" + batch.ID).Want(http.StatusNotFound)
	sluice.Client().Get("/v1/files/" + batch.OutputFileID + "/content").Want(http.StatusNotFound)
}
