package persistence

import (
	"errors"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natstest"
)

func TestMigrations(t *testing.T) {
	onBothDatabases(t, map[string]func(*testing.T, database){
		"reports are empty before the first": func(t *testing.T, d database) {
			l := d.open(t)
			check(t, l.engine.create())
			check(t, l.writer.PingContext(t.Context()))
			equal(t, "the report", report(t, l, api.UsageQuery{GroupBy: []string{"tenant"}}), []api.UsageRow{})
		},

		"processes may start at once": func(t *testing.T, d database) {
			bus := natstest.Bus(t)
			var recorders []*runningRecorder
			for range 4 {
				recorders = append(recorders, startRecorder(t, bus, d.open(t)))
			}
			for _, r := range recorders {
				eventually(t, "the database is up", func() bool { return r.metric("database_up") == 1 })
				equal(t, "the warnings", r.warnings(), 0)
			}
			equal(t, "the rows inserted", insert(t, d.open(t), events("acme", 1)...).inserted, 1)
		},

		"one that stops midway leaves nothing behind": func(t *testing.T, d database) {
			l := d.open(t)
			check(t, l.engine.create())
			execute(t, l, "CREATE TABLE usage_stale_totals (in_the_way TEXT)")
			if l.migrate(t.Context()) == nil {
				t.Fatal("the migration's last statement did not fail")
			}
			execute(t, l, "DROP TABLE usage_stale_totals")
			equal(t, "the rows inserted", insert(t, d.migrated(t), events("acme", 1)...).inserted, 1)
		},

		"a newer schema is refused and left alone": func(t *testing.T, d database) {
			l, bus := d.migrated(t), natstest.Bus(t)
			execute(t, l, "INSERT INTO sluice_migrations (name, group_id) VALUES ('9999', 2)")
			check(t, bus.Book(t.Context(), events("acme", 1)...))
			r := startRecorder(t, bus, l)
			if err := r.wait(); !errors.Is(err, errNewerSchema) {
				t.Errorf("the recorder ended with %v", err)
			}
			equal(t, "the requests", total(t, l).Requests, 0)
			equal(t, "the messages left", backlog(t, bus), 1)
		},
	})
}
