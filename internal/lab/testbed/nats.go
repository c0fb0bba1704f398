package testbed

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/subjects"
)

// JetStream connects to NATS as an outside client does.
func JetStream(t TB, url string, options ...nats.Option) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(url, options...)
	Check(t, "connect to NATS", err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	Check(t, "open JetStream", err)
	return js
}

// AwaitEmpty waits until a stream holds no message.
func AwaitEmpty(t TB, js jetstream.JetStream, name string) {
	t.Helper()
	Eventually(t, name+" to be empty", func() bool {
		stream, err := js.Stream(context.Background(), name)
		return err == nil && stream.CachedInfo().State.Msgs == 0
	})
}

// AwaitJournal waits until the journal's last entry is as wanted.
func AwaitJournal(t TB, js jetstream.JetStream, what string, want func(subjects.UsageEvent) bool) {
	t.Helper()
	journal, err := js.Stream(context.Background(), "SLUICE_JOURNAL")
	Check(t, "find the journal", err)
	Eventually(t, what, func() bool {
		msg, err := journal.GetLastMsgForSubject(context.Background(), ">")
		if err != nil {
			return false
		}
		events, err := subjects.DecodeUsage(msg.Data)
		return err == nil && want(events[len(events)-1])
	})
}
