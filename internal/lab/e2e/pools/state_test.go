package pools

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

const (
	responsesPath = "/v1/responses"
	ownersStream  = "KV_SLUICE_OWNERS"
)

// startStoring starts providers that each reject the ids which they did not issue. The model "only-c" reaches c alone.
func startStoring(t *testing.T, config string) *rig {
	r := start(t, "concurrency: 2", threeMembers+"models: {'*': [{pool: fleet}, {provider: backup}], only-c: [{provider: c}]}\n"+config)
	for _, provider := range r.providers() {
		provider.Handle(storing())
	}
	return r
}

func storing() func(*testbed.Call) {
	account := simulator.New(simulator.Options{StoreResponses: true})
	return func(call *testbed.Call) { call.HandTo(account) }
}

func responseBody(fields ...string) string {
	if !strings.Contains(strings.Join(fields, ""), `"input"`) {
		fields = append(fields, `"input":"hi"`)
	}
	return `{"model":"m",` + strings.Join(fields, ",") + "}"
}

func after(id string) string { return fmt.Sprintf(`"previous_response_id":%q`, id) }

// turn is what a caller learns from one response, or the code of its error.
type turn struct{ id, item, provider, code string }

func turnOf(response gjson.Result, provider string) turn {
	return turn{response.Get("id").Str, response.Get("output.0.id").Str, provider, response.Get("error.code").Str}
}

func turnIn(reply testbed.Reply) turn {
	return turnOf(gjson.ParseBytes(reply.Body), reply.Header.Get(api.HeaderProvider))
}

func turnOfJob(client *testbed.Client, id string) turn {
	client.Wait(id)
	if job := client.Job(id); job.Error != nil {
		return turn{provider: job.Provider, code: job.Error.Code}
	}
	return turnOf(gjson.ParseBytes(client.Result(id).Body), client.Job(id).Provider)
}

func respond(client *testbed.Client, fields ...string) turn {
	return turnIn(client.Post(responsesPath, responseBody(fields...)))
}

func respondStreamed(client *testbed.Client, fields ...string) turn {
	stream := client.Stream(http.MethodPost, responsesPath, responseBody(append(fields, `"stream":true`)...))
	head := stream.Head()
	if head.Status != http.StatusOK {
		return turnIn(head)
	}
	events := stream.Rest()
	return turnOf(events[len(events)-1].Get("response"), head.Header.Get(api.HeaderProvider))
}

func respondKept(client *testbed.Client, fields ...string) turn {
	reply := client.Post("/v1/jobs", api.Submission{URL: responsesPath, Body: []byte(responseBody(fields...))})
	if reply.Status != http.StatusAccepted {
		return turnIn(reply)
	}
	return turnOfJob(client, reply.Get("id").Str)
}

func respondKeptStreamed(client *testbed.Client, fields ...string) turn {
	return respondKept(client, append(fields, `"stream":true`)...)
}

// respondFromInput gives the job the id that it continues, if any, as an input.
func respondFromInput(client *testbed.Client, fields ...string) turn {
	id := gjson.Get(responseBody(fields...), "previous_response_id").Str
	job := client.SubmitJob(api.Submission{URL: responsesPath, Body: []byte(responseBody(after("{{id}}"))), Inputs: []string{"id"}})
	client.Do(http.MethodPut, "/v1/jobs/"+job.ID+"/inputs/id", id).Want(http.StatusOK)
	return turnOfJob(client, job.ID)
}

func respondInBatch(client *testbed.Client, fields ...string) turn {
	batch := client.WaitForBatch(client.StartBatchAt(responsesPath, `{"custom_id":"1","body":`+responseBody(fields...)+"}").ID)
	files := client.Get("/v1/batches/" + batch.ID)
	line := client.Get("/v1/files/" + files.Get("output_file_id").Str + files.Get("error_file_id").Str + "/content")
	end := turnOf(line.Get("response.body"), "")
	if end.id == "" && end.code == "" {
		end.code = line.ErrorCode()
	}
	return end
}

var waysIn = map[string]func(*testbed.Client, ...string) turn{
	"held": respond, "streamed": respondStreamed, "kept": respondKept, "kept and streamed": respondKeptStreamed,
	"with an input": respondFromInput, "in a batch": respondInBatch,
}

// respondAtC makes a response that an account holds which is neither the first member nor a fallback.
func respondAtC(t *testing.T, client *testbed.Client, fields ...string) turn {
	t.Helper()
	body := strings.Replace(responseBody(fields...), `"m"`, `"only-c"`, 1)
	return turnIn(client.Post(responsesPath, body).Want(http.StatusOK))
}

func (r *rig) calls() (count int) {
	for _, provider := range r.providers() {
		count += len(provider.Seen())
	}
	return count
}

func (r *rig) owners() jetstream.Stream {
	stream, err := testbed.JetStream(r.t, r.sluice.NATSURL).Stream(r.t.Context(), ownersStream)
	testbed.Check(r.t, "find the owners", err)
	return stream
}

func (r *rig) awaitOwners(most int) {
	stream := r.owners()
	testbed.Eventually(r.t, "the owners to be trimmed", func() bool {
		info, err := stream.Info(r.t.Context())
		return err == nil && int(info.State.Msgs) <= most
	})
}

func wantTurnAt(t *testing.T, provider string, got turn) {
	t.Helper()
	if got.provider != provider || got.id == "" {
		t.Errorf("got %+v, want an answer from %s", got, provider)
	}
}

func wantNotFound(t *testing.T, got turn) {
	t.Helper()
	if got.code != api.UnknownState.Name {
		t.Errorf("got %+v, want %s", got, api.UnknownState.Name)
	}
}

func TestChainsThroughTwoEdgesStayWithTheirAccountsAndUseEveryMember(t *testing.T) {
	r := startStoring(t, "")
	edges := []*testbed.Client{r.Client, r.sluice.Join("edge").Client()}
	ways := []func(*testbed.Client, ...string) turn{respond, respondStreamed, respondKept, respondKeptStreamed}
	var chains sync.WaitGroup
	for chain := range 30 {
		chains.Go(func() {
			last := ways[chain%len(ways)](edges[chain%2])
			for step := 1; step <= 4; step++ {
				next := ways[(chain+step)%len(ways)](edges[(chain+step)%2], after(last.id))
				wantTurnAt(t, last.provider, next)
				last = next
			}
		})
	}
	chains.Wait()
	if a, b, c := len(r.a.Seen()), len(r.b.Seen()), len(r.c.Seen()); min(a, b, c) == 0 || a+b+c != 150 {
		t.Errorf("the members got %d, %d and %d calls, want 150 in all and some each", a, b, c)
	}
}

func TestOnEveryWayInStateStaysWithItsAccountAndItsTenant(t *testing.T) {
	t.Parallel()
	for name, respondSo := range waysIn {
		t.Run(name, func(t *testing.T) {
			r := startStoring(t, "")
			ann, bob := r.Tenant("ann"), r.Tenant("bob")
			second := respondSo(ann, after(respondAtC(t, ann).id))
			wantTurnAt(t, "c", respond(ann, after(second.id)))
			wantTurnAt(t, "c", respond(ann, fmt.Sprintf(`"input":[{"id":%q}]`, second.item)))
			wantNotFound(t, respondSo(bob, after(second.id)))
			if r.calls() != 4 || len(r.c.Seen()) != 4 {
				t.Errorf("c got %d of %d calls, want all of 4", len(r.c.Seen()), r.calls())
			}
		})
	}
}

func TestEveryWayToNameStateFindsItsAccountAndIsRefusedToAnotherTenant(t *testing.T) {
	r := startStoring(t, "")
	ann, bob := r.Tenant("ann"), r.Tenant("bob")
	first := respondAtC(t, ann, `"conversation":"conv_1"`)
	ids := strings.NewReplacer("RESPONSE", first.id, "ESCAPED", `\u0072`+first.id[1:], "ITEM", first.item)
	for _, fields := range []string{
		`"previous_response_id":"ESCAPED"`,
		`"previous_respons\u0065_id":"RESPONSE"`,
		`"Previous_Response_ID":"RESPONSE"`,
		`"previous_response_id":"RESPONSE","previous_response_id":null`,
		`"previous_response_id":"resp_unknown","previous_response_id":"RESPONSE"`,
		`"conversation":"conv_1"`,
		`"conversation":{"id":"conv_1"}`,
		`"input":[{"role":"user","content":"hi"},{"type":"item_reference","id":"ITEM"}]`,
		`"input":[{"id":"ITEM","type":null}]`,
		`"input":[{"type":"reasoning","id":"ITEM","summary":[]}]`,
		`"input":[{"id":"ITEM"}],"input":"hi"`,
	} {
		before := r.calls()
		if reply := bob.Post(responsesPath, responseBody(ids.Replace(fields))); reply.Status != http.StatusNotFound || r.calls() != before {
			t.Errorf("%s: another tenant got %d after %d calls", fields, reply.Status, r.calls()-before)
		}
		if got := respond(ann, ids.Replace(fields)); got.provider != "c" || got.id == "" {
			t.Errorf("%s: got %+v", fields, got)
		}
	}
	before := r.calls()
	var many []string
	for i := range 1001 {
		many = append(many, fmt.Sprintf(`{"id":"msg_%d"}`, i))
	}
	if got := respond(ann, `"input":[`+strings.Join(many, ",")+"]"); got.code != api.InvalidRequest.Name || r.calls() != before {
		t.Errorf("too many ids got %+v", got)
	}
}

func TestAStreamsIDsHaveTheirOwnerBeforeTheCallerReadsThem(t *testing.T) {
	r := start(t, "", "models: {'*': [{provider: a}]}")
	stream := r.Tenant("ann").Stream(http.MethodPost, responsesPath, responseBody(`"stream":true`))
	call := r.a.Next()
	call.Token("Hello")
	wantNotFound(t, respond(r.Tenant("bob"), after(stream.Next().Get("response.id").Str)))
	stream.NextText()
	call.Event("response.output_item.added", `{"type":"response.output_item.added","output_index":1,"item":{"id":"fc_late","type":"function_call"}}`)
	wantNotFound(t, respond(r.Tenant("bob"), fmt.Sprintf(`"input":[{"id":%q}]`, stream.Next().Get("item.id").Str)))
}

func TestAChainThatBeganAtAFallbackStaysThere(t *testing.T) {
	r := startStoring(t, "retry: {max_attempts: 3, base: 1ms}")
	handle(fail, r.a, r.b, r.c)
	first := respond(r.Client)
	wantTurnAt(t, "backup", first)
	handle(storing(), r.a, r.b, r.c)
	wantTurnAt(t, "backup", respond(r.Client, after(first.id)))
}

func TestAChainWhoseAccountFailsGoesNowhereElse(t *testing.T) {
	r := startStoring(t, "retry: {max_attempts: 2, base: 1ms}")
	first := respondAtC(t, r.Client)
	handle(fail, r.c)
	r.Post(responsesPath, responseBody(after(first.id))).Want(http.StatusInternalServerError)
	if r.calls() != 3 || len(r.c.Seen()) != 3 {
		t.Errorf("c got %d of %d calls, want all of 3", len(r.c.Seen()), r.calls())
	}
}

func TestOwnersOutliveARestartAndARestore(t *testing.T) {
	r := startStoring(t, "")
	first := respondAtC(t, r.Tenant("ann"))
	wantOwned := func() {
		wantTurnAt(t, "c", respond(r.sluice.Client().Tenant("ann"), after(first.id)))
		wantNotFound(t, respond(r.sluice.Client().Tenant("bob"), after(first.id)))
	}
	r.sluice.Kill()
	r.sluice.Restart()
	wantOwned()

	backup := filepath.Join(t.TempDir(), "backup.zip")
	run := func(command string) {
		if process := testbed.Start(t, nil, testbed.Binary(t), command, "--config", r.sluice.ConfigPath, backup); process.ExitCode() != 0 {
			t.Fatalf("%s failed", command)
		}
	}
	run("backup")
	r.sluice.Kill()
	testbed.Check(t, "empty the folder", os.RemoveAll(r.sluice.DataDir))
	run("restore")
	r.sluice.Restart()
	wantOwned()
}

func TestAnIDThatSluiceNeverSawGoesToTheFirstMember(t *testing.T) {
	r := startStoring(t, "")
	old := turnIn(testbed.NewClient(t, r.a.URL).Post(responsesPath, responseBody()))
	for name, respondSo := range waysIn {
		if got := respondSo(r.Client, after(old.id)); got.id == "" {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	if r.calls() != len(r.a.Seen()) {
		t.Errorf("a got %d of %d calls", len(r.a.Seen()), r.calls())
	}
}

func TestWhatAProviderDoesNotStoreLeavesNothingAndRunsAnywhere(t *testing.T) {
	r := startStoring(t, "")
	history := `"input":[{"type":"reasoning","id":"rs_1","summary":[]},{"type":"message","id":"msg_1","role":"assistant","content":"hi"}]`
	providers := map[string]bool{}
	for range 6 {
		providers[respond(r.Client, `"store":false`, history).provider] = true
		respondStreamed(r.Client, `"store":false`)
		r.Chat("hi", `"store":true`).Want(http.StatusOK)
	}
	if written := r.owners().CachedInfo().State.LastSeq; written != 0 || len(providers) < 2 {
		t.Errorf("%d owners were written, and the calls went to %v", written, providers)
	}
}

func TestAnAnswerIsNotGivenOutWithoutItsOwner(t *testing.T) {
	r := startStoring(t, "")
	respond(r.Client)
	js, config := testbed.JetStream(t, r.sluice.NATSURL), r.owners().CachedInfo().Config
	limit := func(entries int64) {
		config.MaxMsgs = entries
		_, err := js.UpdateStream(t.Context(), config)
		testbed.Check(t, "limit the owners", err)
	}
	limit(2)
	for _, got := range []turn{respond(r.Client), respondStreamed(r.Client)} {
		if got.id != "" || got.code != api.StorageFull.Name {
			t.Errorf("a held call got %+v", got)
		}
	}
	if booked := r.Usage(3)[0]; booked.OutputTokens <= 2*simulator.DefaultAnswerTokens {
		t.Errorf("the withheld answers were not booked: %+v", booked)
	}

	refused, err := js.Conn().SubscribeSync("$KV.SLUICE_OWNERS.>")
	testbed.Check(t, "watch the writes", errors.Join(err, js.Conn().Flush()))
	job := r.SubmitJob(api.Submission{URL: responsesPath, Body: []byte(responseBody())})
	for range 3 { // a response has two ids, so the third write is a second try
		_, err = refused.NextMsg(testbed.Patience)
		testbed.Check(t, "wait for a write", err)
	}
	limit(100)
	wantNotFound(t, respond(r.Tenant("bob"), after(turnOfJob(r.Client, job.ID).id)))
	if r.calls() != 4 {
		t.Errorf("%d calls were made, want 4", r.calls())
	}
}

func TestAGreedyTenantPushesOutOnlyItsOwnIDs(t *testing.T) {
	r := startStoring(t, "jobs: {max_response_ids: 40}")
	ann, greedy := r.Tenant("ann"), r.Tenant("greedy")
	first := respondAtC(t, ann)
	var newest turn
	for range 2 {
		for range 30 {
			newest = respondAtC(t, greedy)
		}
		r.awaitOwners(40)
	}
	wantNotFound(t, respond(greedy, after(first.id)))
	wantTurnAt(t, "c", respond(ann, after(first.id)))
	wantTurnAt(t, "c", respond(greedy, after(newest.id)))
	old := turnIn(testbed.NewClient(t, r.a.URL).Post(responsesPath, responseBody()))
	wantTurnAt(t, "a", respond(ann, after(old.id)))
}

func TestIDsThatOtherTenantsPushOutAreNotHandedToThem(t *testing.T) {
	r := startStoring(t, "jobs: {max_response_ids: 40}")
	first := respond(r.Tenant("ann"))
	for i := range 40 {
		respond(r.Tenant(fmt.Sprint("crowd-", i)))
	}
	r.awaitOwners(40)
	before := r.calls()
	wantNotFound(t, respond(r.Tenant("crowd-0"), after(first.id)))
	wantNotFound(t, respond(r.Tenant("ann"), after(first.id)))
	if notes := strings.Join(r.Status().Notes, " "); !strings.Contains(notes, "jobs.max_response_ids") || r.calls() != before {
		t.Errorf("%d more calls were made, and the notes are %q", r.calls()-before, notes)
	}
	wantTurnAt(t, "a", respond(r.Tenant("ann"), `"conversation":"conv_new"`))
}

func TestAQueuedTurnFollowsItsAccountThroughAReload(t *testing.T) {
	r := startStoring(t, "")
	first := respondAtC(t, r.Client)
	r.Pause(api.Pause{Provider: "c"})
	job := r.SubmitJob(api.Submission{URL: responsesPath, Body: []byte(responseBody(after(first.id)))})
	r.sluice.Reconfigure(r.config("models: {'*': [{provider: a}, {provider: c, model: renamed}]}"))
	r.sluice.Signal(syscall.SIGHUP)
	testbed.Eventually(t, "the reload", func() bool { return !strings.Contains(string(r.Get("/v1/models").Body), "only-c") })
	r.Resume(api.Pause{})
	wantTurnAt(t, "c", turnOfJob(r.Client, job.ID))
}
