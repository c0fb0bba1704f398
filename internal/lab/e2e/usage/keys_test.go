package usage

import (
	"bytes"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func makeKey(admin *testbed.Client, key api.Key) api.Key {
	return testbed.Decode[api.Key](admin.Post("/v1/keys", key), http.StatusCreated)
}

func awaitStatus(t *testing.T, client *testbed.Client, status int) {
	t.Helper()
	testbed.Eventually(t, http.StatusText(status), func() bool { return client.Get("/v1/jobs").Status == status })
}

func TestKeyMadeOnOneEdgeHoldsOnAnother(t *testing.T) {
	t.Parallel()
	sluice, _ := serve(t, "admin_key: admin-key\nlog: {level: debug}\n")
	admin, second := sluice.Client().Key("admin-key"), sluice.Join("edge")
	key := makeKey(admin, api.Key{Tenant: "acme", Priority: "low", MaxPriority: "high"})
	acme := second.Client().Key(key.Secret)
	awaitStatus(t, acme, http.StatusOK)
	job := acme.Submit("hi")
	equal(t, "the job's tenant and priority", job.Tenant+" "+job.Priority, "acme low")
	acme.Priority("high").Chat("hi").Want(http.StatusOK)
	refused(t, acme.Priority("urgent").Chat("hi"), api.ForbiddenPriority, "high")
	refused(t, acme.Tenant("rival").Chat("hi"), api.ForbiddenTenant, "rival")
	refused(t, acme.Post("/v1/keys", api.Key{Admin: true}), api.Forbidden, "admin")
	refused(t, acme.Key(key.Secret+"x").Chat("hi"), api.InvalidKey, "key")
	list := admin.Get("/v1/keys").Want(http.StatusOK)
	equal(t, "the listed key", list.Get("data.0.id").Str, key.ID)

	admin.Do(http.MethodDelete, "/v1/keys/"+key.ID, nil).Want(http.StatusOK)
	awaitStatus(t, acme, http.StatusUnauthorized)
	sluice.Stop()
	traces := []byte(sluice.Logs() + second.Logs() + string(list.Body))
	testbed.Check(t, "read the data", filepath.WalkDir(sluice.DataDir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var content []byte
			content, err = os.ReadFile(path)
			traces = append(traces, content...)
		}
		return err
	}))
	equal(t, "the secret is on disk, in a log or in the list", bytes.Contains(traces, []byte(key.Secret)), false)
}

func TestRevokingTheLastKeyNeverOpensTheEdge(t *testing.T) {
	t.Parallel()
	sluice, _ := serve(t, "")
	second := sluice.Join("edge")
	refused(t, sluice.Client().Post("/v1/keys", api.Key{Tenant: "acme"}), api.InvalidRequest, "admin key")
	key := makeKey(sluice.Client(), api.Key{Admin: true})
	awaitStatus(t, second.Client(), http.StatusUnauthorized)
	sluice.Client().Key(key.Secret).Do(http.MethodDelete, "/v1/keys/"+key.ID, nil).Want(http.StatusOK)
	awaitStatus(t, second.Client().Key(key.Secret), http.StatusUnauthorized)

	sluice.Restart()
	for _, edge := range []*testbed.Sluice{sluice, second, sluice.Join("edge")} {
		refused(t, edge.Client().Chat("hi"), api.InvalidKey, "key")
		refused(t, edge.Client().Key(key.Secret).Get("/v1/keys"), api.InvalidKey, "key")
	}
}

func TestKeyTakesItsTenantFromAHeader(t *testing.T) {
	t.Parallel()
	sluice, _ := serve(t, "admin_key: admin-key\n")
	admin := sluice.Client().Key("admin-key")
	frontEnd := admin.Key(makeKey(admin, api.Key{TenantHeader: "X-User-Id"}).Secret)
	first, second := frontEnd.With("x-user-id", "user 1"), frontEnd.With("X-User-Id", "user 2")
	job := first.Submit("hi")
	equal(t, "the tenant", job.Tenant, "user 1")
	second.Chat("hi").Want(http.StatusOK)
	refused(t, second.Get("/v1/jobs/"+job.ID), api.UnknownJob, "no such job")
	refused(t, frontEnd.Get("/v1/jobs/"+job.ID), api.UnknownJob, "no such job")
	refused(t, frontEnd.Tenant("user 1").Chat("hi"), api.ForbiddenTenant, "user 1")
	refused(t, second.Tenant("user 1").Chat("hi"), api.ForbiddenTenant, "user 1")
	refused(t, second.Get("/v1/usage?tenant=user+1"), api.ForbiddenTenant, "user 1")
	equal(t, "tenants that the admin sees", len(admin.Usage(2, "tenant")), 2)
	equal(t, "what a user sees", sumsOf(report(second, "")[0]), onBackup(1))

	for cause, key := range map[string]api.Key{
		"tenant_header": {TenantHeader: "not a name"},
		`"*"`:           {Tenant: "acme", TenantHeader: "X-User-Id"},
		"needs a":       {},
		"128":           {Tenant: strings.Repeat("t", 129)},
		"max_priority":  {Tenant: "acme", Priority: "high", MaxPriority: "low"},
	} {
		refused(t, admin.Post("/v1/keys", key), api.InvalidRequest, cause)
	}
}
