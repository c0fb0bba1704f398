package release

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
)

func TestAReleasedWorkerGetsOnlyWhatItTranslates(t *testing.T) {
	t.Parallel()
	old, provider := released(t, "sluice"), testbed.NewProvider(t)
	provider.Handle(func(c *testbed.Call) { c.Reply("Hello") })
	config := fmt.Sprintf(`
providers: {claude: {api: anthropic, base_url: %[1]s}, openai: {base_url: %[1]s/v1}}
models: {smart: [{provider: claude}, {provider: openai}], claude: [{provider: claude}]}`, provider.URL)
	nats := testbed.NATS(natscluster.Start(t, natscluster.Options{Nodes: 1}).URL())
	worker := testbed.Serve(t, config, nats, testbed.Executable(old), testbed.Roles("worker"))
	client := testbed.Serve(t, config, nats, testbed.Roles("edge")).Client().Model("smart")
	testbed.Eventually(t, "the edge to see the worker", func() bool { return client.Status().Workers == 1 })

	servedBy := func(reply testbed.Reply) string { return reply.Want(http.StatusOK).Header.Get(api.HeaderProvider) }
	all := func() string {
		return fmt.Sprint(servedBy(client.Chat("Hi")), " ", servedBy(client.Chat("Hi", `"seed":7`)), " ",
			servedBy(client.Post("/v1/responses", `{"model":"smart","input":"Hi","store":false}`)))
	}
	if got := all(); got != "claude openai openai" {
		t.Errorf("beside the release: %s", got)
	}
	if refusal := client.Model("claude").Chat("Hi", `"seed":7`).Want(http.StatusBadRequest); !strings.Contains(string(refusal.Body), "Upgrade") {
		t.Errorf("got %s", refusal.Body)
	}

	worker.Stop()
	testbed.Eventually(t, "the released worker to leave", func() bool { return client.Status().Workers == 0 })
	testbed.Serve(t, config, nats, testbed.Roles("worker"))
	if got := all(); got != "claude claude claude" {
		t.Errorf("after the upgrade: %s", got)
	}
}
