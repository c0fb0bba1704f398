package release

import (
	"net/http"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestAReleasedEdgeRefusesAKeyWhoseLimitsItCannotApply(t *testing.T) {
	t.Parallel()
	sluice := testbed.Serve(t, testbed.OneProvider("http://127.0.0.1:1", ""))
	current, old := sluice.Client(), sluice.Join("edge", testbed.Executable(released(t, "sluice"))).Client()
	create := func(as, body string) api.Key {
		return testbed.Decode[api.Key](current.Key(as).Post("/v1/keys", body), http.StatusCreated)
	}
	status := func(edge *testbed.Client, key string) int { return edge.Key(key).Get("/v1/jobs").Status }

	expiring := create("", `{"admin":true,"expires_at":"2999-01-01T00:00:00Z"}`)
	testbed.Eventually(t, "the first key to close the released edge", func() bool { return status(old, "") == http.StatusUnauthorized })
	scoped, plain := create(expiring.Secret, `{"tenant":"acme","models":["m"]}`), create(expiring.Secret, `{"admin":true}`)
	testbed.Eventually(t, "the plain key to reach the released edge", func() bool { return status(old, plain.Secret) == http.StatusOK })
	for _, key := range []api.Key{expiring, scoped} {
		if there, here := status(old, key.Secret), status(current, key.Secret); there != http.StatusUnauthorized || here != http.StatusOK {
			t.Errorf("the released edge answers %d and this one %d, want 401 and 200", there, here)
		}
	}

	old.Key(plain.Secret).Do(http.MethodDelete, "/v1/keys/"+scoped.ID, nil).Want(http.StatusOK)
	testbed.Eventually(t, "the released edge's revocation to hold", func() bool { return status(current, scoped.Secret) == http.StatusUnauthorized })
}
