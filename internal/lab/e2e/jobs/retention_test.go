package jobs

import (
	"bytes"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const secret = "private-words "

var textStreams = []string{"SLUICE_QUEUE", "SLUICE_CHUNKS", "SLUICE_OUTCOMES", "KV_SLUICE_JOBS", "OBJ_SLUICE_BLOBS"}

// inMessages reports whether any stored message holds the secret.
func inMessages(t *testing.T, js jetstream.JetStream) bool {
	for _, name := range textStreams {
		stream, err := js.Stream(t.Context(), name)
		testbed.Check(t, "open "+name, err)
		state := stream.CachedInfo().State
		for seq := state.FirstSeq; seq <= state.LastSeq; seq++ {
			if msg, err := stream.GetMsg(t.Context(), seq); err == nil && bytes.Contains(msg.Data, []byte(secret)) {
				return true
			}
		}
	}
	return false
}

// onDisk counts the bytes of the secret's copies under a folder whose files may vanish meanwhile.
func onDisk(dir string) (size int) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path)
		size += len(secret) * bytes.Count(content, []byte(secret))
		return nil
	})
	return size
}

// everyKindOfJob leaves the secret in each place where a job's text can be.
func everyKindOfJob(client *testbed.Client) (jobs []api.Job) {
	for _, text := range []string{secret, strings.Repeat(secret, 50_000)} {
		filled, starved := withInputs(client, text+"{{a}}", "a"), withInputs(client, text, "a", "b")
		put(client, filled.ID, "a", text).Want(http.StatusOK)
		put(client, starved.ID, "a", text).Want(http.StatusOK)
		cancel(client, starved.ID)
		client.Wait(filled.ID)
		keyed := client.With(api.HeaderIdempotencyKey, filled.ID).With(api.HeaderExpiresIn, "3600")
		jobs = append(jobs, filled, starved, finished(keyed, text), finished(client, text, `"stream":true`), finished(client, "fail "+text))
	}
	return jobs
}

func TestEraseRemovesPromptAndAnswer(t *testing.T) {
	sluice, provider := startEcho(t, "")
	client, js := sluice.Client(), testbed.JetStream(t, sluice.NATSURL)
	jobs := everyKindOfJob(client)
	provider.Handle(nil)
	jobs = append(jobs, client.Submit(secret, `"stream":true`))
	running := provider.Next()
	running.Token(secret)
	equal(t, "the running job's text", read(client, jobs[len(jobs)-1].ID, "").NextText(), secret)
	equal(t, "the secret is stored", inMessages(t, js), true)

	for _, job := range jobs {
		path := "/v1/jobs/" + job.ID
		for range 2 {
			client.Do(http.MethodDelete, path, nil).Want(http.StatusOK)
		}
		after := client.Job(job.ID)
		equal(t, "erased and ended", after.Erased && after.Response == nil && after.Status.Ended(), true)
		refused(t, client.Result(job.ID), api.NoResult, "answer")
		client.Post(path+"/retry", nil).Want(http.StatusConflict)
	}
	testbed.Receive(t, "the end of the call", running.Done)
	testbed.Eventually(t, "the secret to be gone", func() bool { return !inMessages(t, js) })
	equal(t, "events", len(feed(client, "").Data), len(jobs))
	equal(t, "booked requests", client.Usage(len(jobs))[0].Requests, int64(len(jobs)))
}

func TestRetentionLeavesNothingOfEndedJobs(t *testing.T) {
	sluice, provider := startEcho(t, "")
	client := sluice.Client()
	cursor := feed(client, "timeout=0").Next
	jobs := everyKindOfJob(client)
	before := onDisk(sluice.DataDir)
	equal(t, "the texts are on disk", before > 5<<20, true)

	sluice.Stop()
	sluice.Reconfigure(testbed.OneProvider(provider.URL, roomy) + "jobs: {retention: 1ms}\n")
	sluice.Restart()
	client, js := sluice.Client(), testbed.JetStream(t, sluice.NATSURL)
	for _, name := range append(textStreams, "SLUICE_TIMERS") {
		testbed.AwaitEmpty(t, js, name)
	}
	testbed.Eventually(t, "the texts to leave the disk", func() bool { return onDisk(sluice.DataDir) == 0 })
	for _, job := range jobs {
		refused(t, client.Get("/v1/jobs/"+job.ID), api.UnknownJob, "retention")
	}
	refused(t, client.Get("/v1/events?after="+cursor), api.StaleCursor, "retention")
	equal(t, "booked requests", client.Usage(len(jobs))[0].Requests, int64(len(jobs)))
}

func TestRetentionSparesUnfinishedJobs(t *testing.T) {
	sluice, provider := start(t, roomy, "jobs: {retention: 1ms}\n")
	client, large := sluice.Client(), strings.Repeat(secret, 50_000)
	client.Pause(api.Pause{Priority: "low"})
	queued, waiting := client.Priority("low").Submit(large), withInputs(client, "{{a}}{{b}}", "a", "b")
	put(client, waiting.ID, "a", large).Want(http.StatusOK)
	running := client.Submit("running", `"stream":true`)
	provider.Next().Token("so far")

	provider.Handle(echo)
	younger := client.Submit("younger")
	testbed.Eventually(t, "a younger job's removal", func() bool { return client.Get("/v1/jobs/"+younger.ID).Status == http.StatusNotFound })
	equal(t, "status", client.Job(queued.ID).Status, api.Queued)
	equal(t, "the running job's text", read(client, running.ID, "").NextText(), "so far")
	provider.Handle(nil)
	client.Resume(api.Pause{})
	equal(t, "the queued job's prompt", provider.Next().Prompt, large)
	put(client, waiting.ID, "b", "!").Want(http.StatusOK)
	equal(t, "the waiting job's prompt", provider.Next().Prompt, large+"!")
}
