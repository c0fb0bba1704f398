package release

import (
	"net/http"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
)

func TestADebtThatAReleasedWorkerLeavesIsCutAndOnlyALaterResetClearsIt(t *testing.T) {
	t.Parallel()
	releasedBinary, provider := released(t, "sluice"), testbed.NewProvider(t)
	provider.Handle(func(call *testbed.Call) { call.Reply("ok") })
	natsURL := natscluster.Start(t, natscluster.Options{Nodes: 1}).URL()
	edge := testbed.Serve(t, testbed.OneProvider(provider.URL, "tpm: 60000"), testbed.Roles("edge"), testbed.NATS(natsURL))
	client := edge.Client().With(api.HeaderMaxWait, "20")
	reset := func() {
		client.Do(http.MethodPut, "/v1/limits", api.LimitsChange{Quota: "main", Reset: true}).Want(http.StatusOK)
	}

	reset()
	worker := edge.Join("worker")
	client.Chat("stores the reset").Want(http.StatusOK)
	worker.Stop()

	worker = edge.Join("worker", testbed.Executable(releasedBinary))
	client.Chat("giant", `"max_tokens":1000000000`).Want(http.StatusOK)
	worker.Stop()
	if debt := client.Status().Quotas[0].DebtSeconds; debt < 30 || debt > 60 {
		t.Fatalf("the debt is %v s", debt)
	}

	edge.Join("worker")
	reset()
	client.Chat("small").Want(http.StatusOK)
}
