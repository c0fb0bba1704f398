package natscli

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func documentedServer(t *testing.T) (url string) {
	var options server.Options
	passwords := "SLUICE_PASSWORD: first\nNOTES_PASSWORD: second\n"
	testbed.Check(t, "read the server's configuration", options.ProcessConfigString(passwords+blocks(t, "conf")))
	options.Host, options.Port, options.StoreDir, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, t.TempDir(), true
	s, err := server.NewServer(&options)
	testbed.Check(t, "make the server", err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(testbed.Patience) {
		t.Fatal("the server did not start")
	}
	return s.ClientURL()
}

func TestDocumentedPermissionsFitAServiceOfOneTenant(t *testing.T) {
	t.Parallel()
	ctx, url, provider := t.Context(), documentedServer(t), testbed.NewProvider(t)
	testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 1")+"nats: {user: sluice, password: first}\n", testbed.NATS(url))
	violations := make(chan error, 100)
	js := testbed.JetStream(t, url, nats.UserInfo("notes", "second"), nats.CustomInboxPrefix("_INBOX_notes"),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { violations <- err }))
	attach := func(ctx context.Context, filter string) (jetstream.Consumer, error) {
		return js.CreateOrUpdateConsumer(ctx, "SLUICE_OUTCOMES", jetstream.ConsumerConfig{Durable: "notes", FilterSubject: filter})
	}
	outcomes, err := attach(ctx, "sluice.done.acme.>")
	testbed.Check(t, "attach a consumer", err)
	job := []byte(`{"url":"/v1/completions","body":{"model":"m","prompt":"hi"}}`)
	responseTo := func(text string) gjson.Result {
		_, err := js.Publish(ctx, "sluice.intake.v1.acme", job)
		testbed.Check(t, "publish a job", err)
		provider.Next().Reply(text)
		msg, err := outcomes.Next(jetstream.FetchMaxWait(testbed.Patience))
		testbed.Check(t, "get the outcome", err)
		testbed.Check(t, "ack", msg.DoubleAck(ctx))
		return gjson.GetBytes(msg.Data(), "response")
	}

	bucket, err := js.KeyValue(ctx, "SLUICE_JOBS")
	testbed.Check(t, "open the jobs", err)
	small, err := bucket.Get(ctx, responseTo("small").Get("key").Str)
	testbed.Check(t, "read a small answer", err)
	blobs, err := js.ObjectStore(ctx, "SLUICE_BLOBS")
	testbed.Check(t, "open the blobs", err)
	text := strings.Repeat("large ", 1<<20) // enough for flow control to set in
	large, err := blobs.GetBytes(ctx, responseTo(text).Get("blob").Str)
	testbed.Check(t, "read a large answer", err)
	if (testbed.Reply{Body: small.Value()}).Text() != "small" || (testbed.Reply{Body: large}).Text() != text {
		t.Errorf("the answers are %s and %.200s", small.Value(), large)
	}

	// A forbidden request gets no reply, so each is left to wait while its violation is read.
	for subject, try := range map[string]func(){
		"sluice.intake.v1.rival": func() { _, _ = js.Publish(ctx, "sluice.intake.v1.rival", job) },
		"sluice.done.rival.>":    func() { _, _ = attach(ctx, "sluice.done.rival.>") },
		"$KV.SLUICE_JOBS.job.x":  func() { _, _ = bucket.Get(ctx, "job.x") },
	} {
		go try()
		if got := fmt.Sprint(testbed.Receive(t, "a violation", violations)); !strings.Contains(got, subject) {
			t.Errorf("got %s, want a violation on %s", got, subject)
		}
	}
}
