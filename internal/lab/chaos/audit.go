package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/uptrace/bun/driver/pgdriver"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/chaos/history"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const (
	queueStream    = "SLUICE_QUEUE"
	outcomesStream = "SLUICE_OUTCOMES"
)

// auditor reads what is stored with the stores' own clients, so that no fault of Sluice's can hide itself.
type auditor struct {
	*rig
	js jetstream.JetStream
	db *sql.DB
}

func newAuditor(r *rig) *auditor {
	js := testbed.JetStream(r.t, r.nats.URL())
	db := sql.OpenDB(pgdriver.NewConnector(pgdriver.WithDSN(r.postgres.URL() + "?sslmode=disable")))
	r.t.Cleanup(func() { db.Close() })
	return &auditor{r, js, db}
}

// retry outlasts an election.
func retry[T any](t testbed.TB, what string, read func(context.Context) (T, error)) T {
	for deadline := time.Now().Add(testbed.Patience); ; time.Sleep(retryPause) {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		value, err := read(ctx)
		if cancel(); err == nil || time.Now().After(deadline) {
			testbed.Check(t, "read "+what, err)
			return value
		}
	}
}

func (a *auditor) state(ctx context.Context, name string, options ...jetstream.StreamInfoOpt) (jetstream.StreamState, error) {
	stream, err := a.js.Stream(ctx, name)
	if err != nil {
		return jetstream.StreamState{}, err
	}
	info, err := stream.Info(ctx, options...)
	if err != nil {
		return jetstream.StreamState{}, err
	}
	return info.State, nil
}

// queued leaves out the flood. A job of it can be queued and then refused, with no id to cancel it by.
func (a *auditor) queued(ctx context.Context) (left map[string]uint64, err error) {
	state, err := a.state(ctx, queueStream, jetstream.WithSubjectFilter(">"))
	maps.DeleteFunc(state.Subjects, func(subject string, _ uint64) bool { return strings.HasSuffix(subject, "."+floodTenant) })
	return state.Subjects, err
}

// outcomes reads on from those that it is given, from the stream's leader.
func (a *auditor) outcomes(known []history.Outcome) []history.Outcome {
	stream := retry(a.t, "the outcomes", func(ctx context.Context) (jetstream.Stream, error) { return a.js.Stream(ctx, outcomesStream) })
	all := make([]history.Outcome, max(len(known), int(stream.CachedInfo().State.LastSeq)))
	var readers errgroup.Group
	readers.SetLimit(32)
	for i := copy(all, known); i < len(all); i++ {
		readers.Go(func() error {
			all[i] = retry(a.t, "an outcome", func(ctx context.Context) (history.Outcome, error) { return a.outcome(ctx, i+1) })
			return nil
		})
	}
	_ = readers.Wait() // none fails
	return all
}

func (a *auditor) outcome(ctx context.Context, seq int) (history.Outcome, error) {
	msg, err := a.js.Conn().RequestWithContext(ctx, "$JS.API.STREAM.MSG.GET."+outcomesStream, fmt.Appendf(nil, `{"seq": %d}`, seq))
	if err != nil {
		return history.Outcome{}, err
	}
	var reply struct {
		Message struct {
			Data []byte
			Time time.Time
		}
	}
	var stored struct {
		ID, Feature, Provider string
		Status                api.JobStatus
		Error                 api.JobError
	}
	if json.Unmarshal(msg.Data, &reply) != nil || json.Unmarshal(reply.Message.Data, &stored) != nil {
		return history.Outcome{}, fmt.Errorf("sequence %d: %s", seq, msg.Data)
	}
	return history.Outcome{ID: stored.ID, Name: stored.Feature, Status: stored.Status, Provider: stored.Provider, Code: stored.Error.Code, At: a.clock.at(reply.Message.Time)}, nil
}

func (a *auditor) ledger(ctx context.Context) (ledger []history.Row, err error) {
	rows, err := a.db.QueryContext(ctx, `SELECT job_id, feature, provider, status, input_tokens, output_tokens,
		estimated_requests > 0, usage_jobs::text ~ $1 FROM usage_jobs`, promptMark+"|"+answerMark)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		row := history.Row{Amounts: history.Amounts{Requests: 1}}
		if err := rows.Scan(&row.ID, &row.Name, &row.Provider, &row.Status, &row.Input, &row.Output, &row.Estimated, &row.HasText); err != nil {
			return nil, err
		}
		ledger = append(ledger, row)
	}
	return ledger, rows.Err()
}

func reported(reader *client) (totals history.Amounts) {
	var report api.UsageReport
	reader.insistOn(get("/v1/usage"), &report)
	for _, row := range report.Data {
		totals = history.Amounts{Requests: totals.Requests + row.Requests, Input: totals.Input + row.InputTokens, Output: totals.Output + row.OutputTokens}
	}
	return totals
}
