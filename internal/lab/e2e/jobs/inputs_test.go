package jobs

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestRacingInputsQueueEachJobOnce(t *testing.T) {
	sluice, provider := startEcho(t, "")
	edges := []*testbed.Client{sluice.Client(), sluice.Join("edge").Client()}
	spread(t, 100, 8, func(i int) {
		job := withInputs(edges[i%2], "{{web}}+{{security}}", "web", "security")
		spread(t, 4, 4, func(n int) {
			name := []string{"web", "security"}[n/2]
			put(edges[n%2], job.ID, name, fmt.Sprint(name, i)).Want(http.StatusOK)
		})
		edges[0].Wait(job.ID)
		equal(t, "the answer", edges[1].Result(job.ID).Text(), fmt.Sprintf("web%d+security%d", i, i))
	})
	testbed.AwaitEmpty(t, testbed.JetStream(t, sluice.NATSURL), "SLUICE_QUEUE")
	equal(t, "calls", len(provider.Seen()), 100)
}

func TestEdgeKilledAmidLastInputsLosesNoJobAndDoublesNone(t *testing.T) {
	sluice, provider := startEcho(t, "")
	client, doomed := sluice.Client(), sluice.Join("edge")
	jobs, puts := make([]api.Job, 40), make([]*testbed.Pending, 40)
	for i := range jobs {
		jobs[i] = withInputs(client, "{{a}}", "a")
	}
	for i, job := range jobs {
		puts[i] = doomed.Client().Begin(http.MethodPut, "/v1/jobs/"+job.ID+"/inputs/a", job.ID)
	}
	puts[0].Reply()
	doomed.Kill()
	for _, job := range jobs {
		// An input that was stored is not sent again, so its job must get on without help.
		if client.Get("/v1/jobs/"+job.ID+"/inputs/a").Status == http.StatusNotFound {
			put(client, job.ID, "a", job.ID).Want(http.StatusOK)
		}
	}
	for _, job := range jobs {
		client.Wait(job.ID)
		equal(t, "the answer", client.Result(job.ID).Text(), job.ID)
	}
	testbed.AwaitEmpty(t, testbed.JetStream(t, sluice.NATSURL), "SLUICE_QUEUE")
	equal(t, "calls", len(provider.Seen()), len(jobs))
}

func TestJobThatLacksInputsExpires(t *testing.T) {
	sluice, _ := startEcho(t, "")
	client := sluice.Client()
	job := withInputs(client.With(api.HeaderExpiresIn, "0.2"), "{{a}}", "a")
	equal(t, "status", client.WaitFor(job.ID, api.CoreReady).Status, api.Expired)
	refused(t, client.Post("/v1/jobs/"+job.ID+"/retry", nil), api.WrongState, "inputs")
}

func TestJobWaitsForItsInputsAcrossACrash(t *testing.T) {
	sluice, provider := start(t, roomy, "")
	client := sluice.Client()
	job := withInputs(client, "{{a}} {{b}}", "a", "b")
	equal(t, "status", job.Status, api.Waiting)
	equal(t, "missing", put(client, job.ID, "a", "one").Want(http.StatusOK).Get("missing").Raw, `["b"]`)
	client.Get("/v1/jobs/" + job.ID + "/wait?topic=CORE_READY&timeout=0.05").Want(http.StatusNoContent)
	client.Result(job.ID).Want(http.StatusAccepted)

	sluice.Restart()
	client = sluice.Client()
	equal(t, "missing", fmt.Sprint(client.Job(job.ID).MissingInputs), "[b]")
	equal(t, "the stored input", string(client.Get("/v1/jobs/"+job.ID+"/inputs/a").Want(http.StatusOK).Body), "one")
	ready := client.Begin(http.MethodGet, "/v1/jobs/"+job.ID+"/wait?topic=CORE_READY&timeout=300", nil)
	awaitWaiters(t, client, 1)
	equal(t, "missing", put(client, job.ID, "b", "two").Want(http.StatusOK).Get("missing").Raw, `[]`)
	signal := testbed.Decode[api.Signal](ready.Reply(), http.StatusOK)
	equal(t, "the signal", signal.Type+" "+signal.JobID, "CORE_READY "+job.ID)

	call := provider.Next()
	equal(t, "the prompt", call.Prompt, "one two")
	call.Reply("done")
	equal(t, "status", client.Wait(job.ID).Status, api.Succeeded)
	equal(t, "when CORE_READY was reached", client.WaitFor(job.ID, api.CoreReady).At, signal.At)
	put(client, job.ID, "b", "two").Want(http.StatusOK)
	refused(t, put(client, job.ID, "b", "other"), api.InputConflict, `"b"`)
}

func TestInputStaysText(t *testing.T) {
	sluice, provider := start(t, roomy, "")
	client := sluice.Client()
	for _, text := range []string{
		`"}],"model":"costly","x":[{"y":"`, "{{b}} {{a}}", `\u0041 \" $1 ${0} \`, "", "\nline\r\n\x00\t<é😀>\u2028",
		strings.Repeat("large ", 300_000),
	} {
		job := withInputs(client, "<{{a}}|{{b}}|{{undeclared}}>", "a", "b")
		put(client, job.ID, "a", text).Want(http.StatusOK)
		put(client, job.ID, "b", "{{a}}").Want(http.StatusOK)
		call := provider.Next()
		equal(t, "the model", call.Model, "test-model")
		equal(t, "the prompt", call.Prompt, "<"+text+"|{{a}}|{{undeclared}}>")
		equal(t, "the input read back", string(client.Get("/v1/jobs/"+job.ID+"/inputs/a").Body), text)
		call.Reply("ok")
	}
}

func TestBadSubmissionsAndInputsAreRefusedByName(t *testing.T) {
	sluice, provider := startEcho(t, "jobs: {max_body: 64KiB}\n")
	client := sluice.Client()
	job := withInputs(client, "{{a}}{{a}}", "a")
	path := "/v1/jobs/" + job.ID
	refused(t, put(client, job.ID, "stranger", "x"), api.UnknownInput, "stranger")
	refused(t, put(client, job.ID, "a", "caf\xe9"), api.InvalidRequest, "UTF-8")
	refused(t, put(client, job.ID, "a", strings.Repeat("x", 65<<10)), api.TooLarge, "max_body")
	refused(t, client.Get(path+"/inputs/a"), api.NotFound, `"a"`)
	refused(t, client.Get(path+"/wait?topic=SOON"), api.UnknownTopic, "SOON")
	refused(t, client.Get(path+"/wait?timeout=-1"), api.InvalidRequest, "timeout")
	refused(t, client.Get(path+"/stream"), api.WrongState, "stream")
	for _, id := range []string{"job_" + strings.Repeat("0", 32), "*", "job_%3E"} {
		refused(t, client.Get("/v1/jobs/"+id+"/wait"), api.UnknownJob, "no such job")
	}

	var tooMany []string
	for i := range 65 {
		tooMany = append(tooMany, fmt.Sprint("n", i))
	}
	for cause, submission := range map[string]api.Submission{
		"at most 64 inputs": {Inputs: tooMany},
		"declared twice":    {Inputs: []string{"a", "a"}},
		`"a b"`:             {Inputs: []string{"a b"}},
		"JSON object":       {Metadata: json.RawMessage(`[1]`)},
		"16384 bytes":       {Metadata: json.RawMessage(`{"a":"` + strings.Repeat("x", 16<<10) + `"}`)},
	} {
		submission.URL, submission.Body = testbed.ChatPath, client.ChatBody("hi")
		refused(t, client.Post("/v1/jobs", submission), api.InvalidRequest, cause)
	}
	refused(t, client.Post("/v1/jobs", api.Submission{URL: "/v1/keys", Body: client.ChatBody("hi")}), api.InvalidRequest, "url")
	refused(t, client.Post("/v1/jobs", `{"url":"/v1/embeddings","input":[]}`), api.InvalidRequest, `"input"`)
	refused(t, client.Post("/v1/jobs", `{"url":"/v1/embeddings"}`), api.InvalidJSON, "body")
	refused(t, client.Post("/v1/jobs", `[]`), api.InvalidJSON, "object")

	// The input fits, but not twice.
	put(client, job.ID, "a", strings.Repeat("x", 40<<10)).Want(http.StatusOK)
	equal(t, "status", client.Wait(job.ID).Status, api.Failed)
	equal(t, "the error", client.Job(job.ID).Error.Code, api.TooLarge.Name)
	equal(t, "calls", len(provider.Seen()), 0)
}

func TestSubmissionAsAnEditorSavesIt(t *testing.T) {
	sluice, _ := startEcho(t, "")
	client := sluice.Client()
	saved := "\uFEFF{\r\n \"url\": \"/v1/completions\",\r\n \"metadata\": {\r\n  \"note\": \"a\\nb\",\r\n  \"n\": 12345678901234567890\r\n },\r\n" +
		" \"body\": {\r\n  \"model\": \"m\",\r\n  \"prompt\": \"hi\"\r\n }\r\n}\r\n\r\n"
	job := testbed.Decode[api.Job](client.Post("/v1/jobs", saved), http.StatusAccepted)
	client.Wait(job.ID)
	equal(t, "metadata", string(client.Job(job.ID).Metadata), `{"note":"a\nb","n":12345678901234567890}`)
	equal(t, "the answer", client.Result(job.ID).Text(), "hi")
}

func TestResultOfAWaitingJobNamesOnlyWhatIsMissing(t *testing.T) {
	sluice, _ := startEcho(t, "")
	client := sluice.Client()
	job := withInputs(client, "{{a}}{{b}}", "a", "b")
	put(client, job.ID, "a", "text").Want(http.StatusOK)
	equal(t, "missing", client.Get("/v1/jobs/"+job.ID+"/result").Want(http.StatusAccepted).Get("missing_inputs").Raw, `["b"]`)
}

func TestModelCannotComeFromAnInput(t *testing.T) {
	sluice, _ := startEcho(t, "")
	client := sluice.Client()
	reply := client.Post("/v1/jobs", api.Submission{URL: testbed.ChatPath, Body: client.Model("{{a}}").ChatBody("hi"), Inputs: []string{"a"}})
	equal(t, "the field at fault", reply.Want(http.StatusBadRequest).Get("error.param").Str, "model")
}
