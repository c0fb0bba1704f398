package cli

import (
	"encoding/csv"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestUsageAsTableJSONAndCSV(t *testing.T) {
	sh, sluice := serve(t, simulated(t))
	for tenant := range strings.FieldsSeq("a a b") {
		sluice.Client().Tenant(tenant).Chat("hello").Want(http.StatusOK)
	}
	sluice.Client().Usage(3)

	wantText(t, sh.ok("usage"), "a - main 2 2 4 32", "b - main 1 1 2 16", "TOTAL - - 3 3 6 48 $0.0000 3")
	if rows := asJSON[api.UsageReport](sh, "usage", "--tenant", "b", "--group-by", "day, model").Data; len(rows) != 1 || rows[0].Requests != 1 || rows[0].Model == nil {
		t.Errorf("got %+v", rows)
	}
	records, err := csv.NewReader(strings.NewReader(sh.ok("usage", "--group-by", "tenant", "--csv"))).ReadAll()
	testbed.Check(t, "read the CSV", err)
	if len(records) != 3 || records[0][0] != "tenant" {
		t.Errorf("got %q", records)
	}
	wantText(t, sh.ok("usage", "--from", "2200-01-01"), "No usage")
	wantText(t, sh.ok("usage", "--to", "2001-01-01"), "No usage")
	sh.begin("usage", "--group-by", "colour").fails("colour")
}
