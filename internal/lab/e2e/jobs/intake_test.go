package jobs

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// outcome has the documented fields under their documented names, as a service would declare them.
type outcome struct {
	Version  int             `json:"v"`
	ID       string          `json:"id"`
	Tenant   string          `json:"tenant"`
	Feature  string          `json:"feature"`
	Priority string          `json:"priority"`
	Status   string          `json:"status"`
	Metadata json.RawMessage `json:"metadata"`
	Error    api.JobError    `json:"error"`
	Response struct {
		StatusCode int    `json:"status_code"`
		Key        string `json:"key"`
		Blob       string `json:"blob"`
	} `json:"response"`
	msg jetstream.Msg
}

// service speaks only NATS.
type service struct {
	t        *testing.T
	js       jetstream.JetStream
	outcomes jetstream.Consumer
}

func newService(t *testing.T, sluice *testbed.Sluice, name, filter string) service {
	js := testbed.JetStream(t, sluice.NATSURL)
	consumer, err := js.CreateOrUpdateConsumer(t.Context(), "SLUICE_OUTCOMES", jetstream.ConsumerConfig{Durable: name, FilterSubject: filter})
	testbed.Check(t, "attach a consumer", err)
	return service{t, js, consumer}
}

func intakeJob(prompt, moreFields string) string {
	return fmt.Sprintf(`{"url":"/v1/completions","body":{"model":"m","prompt":%q}%s}`, prompt, moreFields)
}

func (s service) publish(tenantToken, data string, options ...jetstream.PublishOpt) {
	_, err := s.js.Publish(s.t.Context(), "sluice.intake.v1."+tenantToken, []byte(data), options...)
	testbed.Check(s.t, "publish a job", err)
}

func (s service) next() outcome {
	s.t.Helper()
	msg, err := s.outcomes.Next(jetstream.FetchMaxWait(testbed.Patience))
	testbed.Check(s.t, "get an outcome", err)
	ended := outcome{msg: msg}
	testbed.Check(s.t, "read an outcome", json.Unmarshal(msg.Data(), &ended))
	return ended
}

func (s service) answer(ended outcome) string {
	ctx := s.t.Context()
	if ended.Response.Blob != "" {
		blobs, err := s.js.ObjectStore(ctx, "SLUICE_BLOBS")
		testbed.Check(s.t, "open the blobs", err)
		body, err := blobs.GetBytes(ctx, ended.Response.Blob)
		testbed.Check(s.t, "read a large answer", err)
		return testbed.Reply{Body: body}.Text()
	}
	bucket, err := s.js.KeyValue(ctx, "SLUICE_JOBS")
	testbed.Check(s.t, "open the jobs", err)
	entry, err := bucket.Get(ctx, ended.Response.Key)
	testbed.Check(s.t, "read a small answer", err)
	return testbed.Reply{Body: entry.Value()}.Text()
}

func TestWorkInAndResultsOutOverNATS(t *testing.T) {
	sluice, _ := startEcho(t, "")
	store := newService(t, sluice, "store", "sluice.done.acme=2Ecom.>")
	alerts := newService(t, sluice, "alerts", "sluice.done.*.*.failed")

	store.publish("acme=2Ecom", intakeJob("small", `,"feature":"notes","priority":"high","metadata":{"note":1}`))
	small := store.next()
	equal(t, "the subject", small.msg.Subject(), "sluice.done.acme=2Ecom."+small.ID+".succeeded")
	equal(t, "the outcome", fmt.Sprintln(small.Version, small.Tenant, small.Feature, small.Priority, string(small.Metadata), small.Response.StatusCode),
		"1 acme.com notes high {\"note\":1} 200\n")
	equal(t, "the answer", store.answer(small), "small")
	equal(t, "the answer over HTTP", sluice.Client().Tenant("acme.com").Result(small.ID).Text(), "small")
	testbed.Check(t, "refuse the outcome", small.msg.Nak())
	equal(t, "the outcome that comes again", store.next().ID, small.ID)

	text := strings.Repeat("large ", 100_000)
	store.publish("acme=2Ecom", intakeJob(text, ""))
	large := store.next()
	equal(t, "a large answer is a blob", large.Response.Blob != "", true)
	equal(t, "the answer", store.answer(large), text)

	store.publish("acme=2Ecom", intakeJob("fail", ""))
	equal(t, "the failure that both consumers get", alerts.next().ID, store.next().ID)
}

func TestIntakeKeepsJobsWhileSluiceIsDown(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	provider.Handle(echo)
	host := testbed.Serve(t, testbed.OneProvider(provider.URL, roomy)+"jobs: {lease: 1s}\n", testbed.Roles("recorder"))
	edge, _ := host.Join("edge"), host.Join("worker")
	backEnd := newService(t, host, "back-end", "sluice.done.acme.>")
	edge.Kill()

	const total = 200
	for i := range total {
		for range 2 {
			if key := fmt.Sprint("note-", i); i%2 == 0 {
				backEnd.publish("acme", intakeJob(key, ""), jetstream.WithMsgID(key))
			} else {
				backEnd.publish("acme", intakeJob(key, fmt.Sprintf(`,"idempotency_key":%q`, key)))
			}
		}
	}
	edge.Restart()
	answers := map[string]bool{}
	for i := range total {
		if i == total/10 {
			edge.Restart()
		}
		ended := backEnd.next()
		answers[backEnd.answer(ended)] = true
		testbed.Check(t, "ack", ended.msg.Ack())
	}
	testbed.AwaitEmpty(t, backEnd.js, "SLUICE_INTAKE")
	testbed.AwaitEmpty(t, backEnd.js, "SLUICE_QUEUE")
	equal(t, "distinct answers", len(answers), total)
	equal(t, "jobs", len(listed(t, edge.Client(), "limit=1000")), total)
}

func TestIntakeRefusalIsAFailedOutcome(t *testing.T) {
	sluice, provider := startEcho(t, "")
	backEnd := newService(t, sluice, "back-end", "sluice.done.>")
	backEnd.publish("acme", intakeJob("first", `,"idempotency_key":"used"`))
	equal(t, "status", backEnd.next().Status, "succeeded")

	const tag = `,"metadata":{"note":7}`
	for _, c := range []struct{ tenant, data, code, cause string }{
		{"acme", "not JSON", "invalid_json", "JSON"},
		{"acme", "", "invalid_json", "JSON"},
		{"acme", intakeJob("hi", `,"tenant":"rival"`+tag), "invalid_request", `"tenant"`},
		{"acme", intakeJob("hi", `,"priority":"asap"`+tag), "unknown_priority", "asap"},
		{"acme", intakeJob("hi", `,"max_wait":-1`+tag), "invalid_request", "max_wait"},
		{"acme", intakeJob("hi", `,"metadata":[1]`), "invalid_request", "metadata"},
		{"acme", intakeJob("second", `,"idempotency_key":"used"`+tag), "idempotency_mismatch", "another request"},
		{"acme", `{"url":"/v1/images","body":{}` + tag + `}`, "invalid_request", "url"},
		{strings.Repeat("t", 129), intakeJob("hi", ""), "invalid_request", "tenant"},
		{"=FF", intakeJob("hi", ""), "invalid_request", "tenant"},
		{"=", intakeJob("hi", ""), "invalid_request", "tenant"},
	} {
		backEnd.publish(c.tenant, c.data)
		ended := backEnd.next()
		if ended.Status != "failed" || ended.Error.Code != c.code || !strings.Contains(ended.Error.Message, c.cause) {
			t.Errorf("%s for %.20s: got %s, want %s naming %s", c.data, c.tenant, ended.msg.Data(), c.code, c.cause)
		}
		if strings.Contains(c.data, tag) {
			equal(t, "metadata", string(ended.Metadata), `{"note":7}`)
		}
		equal(t, "status over HTTP", sluice.Client().Job(ended.ID).Status, api.Failed)
	}
	equal(t, "calls", len(provider.Seen()), 1)
}
