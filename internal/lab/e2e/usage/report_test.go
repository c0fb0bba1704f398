package usage

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestCallsAreBookedUnderTheProviderThatAnswered(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, database string) {
		sluice, _ := serve(t, database)
		client, began := sluice.Client().Model("smart"), time.Now().UTC()
		for i := range 60 {
			caller := client.Tenant(fmt.Sprint("tenant-", i%3)).With(api.HeaderFeature, fmt.Sprint("feature-", i%2))
			equal(t, "the provider", caller.Chat("hi").Want(http.StatusOK).Header.Get(api.HeaderProvider), "backup")
		}
		equal(t, "the totals", sumsOf(settled(t, client, 60)), onBackup(60))
		rows := report(client, "group_by=tenant,feature,provider")
		equal(t, "rows", len(rows), 6)
		for i, row := range rows {
			equal(t, "the group", *row.Tenant+" "+*row.Feature+" "+*row.Provider, fmt.Sprintf("tenant-%d feature-%d backup", i/2, i%2))
			equal(t, "the sums", sumsOf(row), onBackup(10))
		}

		from, to := began.Format(time.RFC3339Nano), time.Now().UTC().Format(time.RFC3339Nano)
		equal(t, "a tenant in a period", sumsOf(report(client, "tenant=tenant-1&from="+from+"&to="+to)[0]), onBackup(20))
		equal(t, "rows before", len(report(client, "group_by=day&to="+from)), 0)
		equal(t, "rows after", len(report(client, "group_by=day&from="+to)), 0)
		row := report(client, "group_by="+strings.Join(api.UsageGroups, ","))[0]
		equal(t, "the other groups", fmt.Sprintln(*row.Endpoint, *row.Model, *row.Priority, *row.Status), testbed.ChatPath+" small normal succeeded\n")
		equal(t, "month, day and hour agree", strings.HasPrefix(*row.Day, *row.Month) && strings.HasPrefix(*row.Hour, *row.Day+"T"), true)
	})
}

func TestHostileNamesStayText(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, database string) {
		sluice, _ := serve(t, database)
		client := sluice.Client()
		formulas := []string{"=1+1", "@SUM(A1)", "-2", `+cmd|"x"`}
		names := append([]string{"<script>alert(1)</script>", "a.>", "a.b", "a=2Eb", ">", "'; DROP TABLE usage_jobs; --", `?0 ?TableName \`, "%", `"q", é`}, formulas...)
		for _, name := range names {
			caller := client.Tenant(name).With(api.HeaderFeature, name)
			caller.Chat("hi").Want(http.StatusOK)
			caller.Wait(caller.Submit("hi").ID)
		}
		settled(t, client, 2*len(names))
		records, err := csv.NewReader(bytes.NewReader(client.Get("/v1/usage?format=csv&group_by=tenant,feature").Want(http.StatusOK).Body)).ReadAll()
		testbed.Check(t, "read the CSV", err)
		equal(t, "the CSV's head", strings.Join(records[0][:5], ","), "tenant,feature,requests,attempts,input_tokens")
		equal(t, "the CSV's lines", len(records), 1+len(names))
		for _, name := range names {
			rows := report(client, "group_by=tenant,feature&tenant="+url.QueryEscape(name))
			if len(rows) != 1 || *rows[0].Tenant != name || *rows[0].Feature != name || sumsOf(rows[0]) != onBackup(2) {
				t.Errorf("the usage of %q: %+v", name, rows)
			}
			equal(t, "events of "+name, client.Tenant(name).Get("/v1/events").Get("data.#").Int(), 1)
			equal(t, "jobs of "+name, client.Tenant(name).Get("/v1/jobs").Get("data.#").Int(), 1)
			cell := name
			if slices.Contains(formulas, name) {
				cell = "'" + name
			}
			equal(t, "a CSV line for "+name, slices.ContainsFunc(records, func(r []string) bool { return r[0] == cell && r[1] == cell }), true)
		}
		equal(t, "rows of a tenant named NUL", len(report(client, "group_by=tenant&tenant=%00")), 0)
	})
}

func TestBadQueriesAreRefusedByName(t *testing.T) {
	t.Parallel()
	sluice, _ := serve(t, "keys: [{key: acme-key, tenant: acme}]\n")
	acme := sluice.Client().Key("acme-key")
	for query, cause := range map[string]string{
		"group_by=tenant,colour":        "colour",
		"group_by=tenant%3BDROP":        "tenant;DROP",
		"from=2026-02-30":               "from",
		"to=tomorrow":                   "to",
		"from=2026-02-02&to=2026-02-01": "from is after to",
		"format=xlsx":                   "format",
		"tenant=%FF":                    "tenant",
	} {
		refused(t, acme.Get("/v1/usage?"+query), api.InvalidRequest, cause)
	}
	refused(t, acme.Get("/v1/usage?tenant=rival"), api.ForbiddenTenant, "rival")
	refused(t, sluice.Client().Get("/v1/usage"), api.InvalidKey, "key")
	refused(t, acme.Key("wrong").Get("/v1/usage"), api.InvalidKey, "key")
	equal(t, "an empty report", acme.Get("/v1/usage?group_by=day&from=0001-01-02&to=9999-12-31").Want(http.StatusOK).Get("data").Raw, "[]")
}
