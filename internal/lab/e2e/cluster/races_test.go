package cluster

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
)

// With replicas, a write can lose to one that cannot be read yet.
func TestWritesThatRaceOnReplicasAllLearnTheWinner(t *testing.T) {
	t.Parallel()
	nodes := natscluster.Start(t, natscluster.Options{Nodes: 3})
	config := testbed.OneProvider(testbed.NewProvider(t).URL, unlimited) + fmt.Sprintf("nats: {url: %q, replicas: 3}\n", nodes.URL())
	client := testbed.Serve(t, config, testbed.Roles("edge"), testbed.NATS(nodes.URL())).Client()
	race := func(client *testbed.Client, method, path string, body any, status int) (replies []testbed.Reply) {
		var racing []*testbed.Pending
		for range 4 {
			racing = append(racing, client.Begin(method, path, body))
		}
		for _, request := range racing {
			replies = append(replies, request.Reply().Want(status))
		}
		return replies
	}
	submission := api.Submission{URL: testbed.ChatPath, Body: client.ChatBody("{{a}}"), Inputs: []string{"a"}}
	for i := range 30 {
		accepted := race(client.With(api.HeaderIdempotencyKey, fmt.Sprint(i)), http.MethodPost, "/v1/jobs", submission, http.StatusAccepted)
		id := accepted[0].Get("id").Str
		for _, reply := range accepted {
			if other := reply.Get("id").Str; other != id {
				t.Fatalf("one key made the jobs %s and %s", id, other)
			}
		}
		race(client, http.MethodPut, "/v1/jobs/"+id+"/inputs/a", "text", http.StatusOK)
	}
}
