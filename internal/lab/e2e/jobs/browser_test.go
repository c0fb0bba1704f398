package jobs

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestTokenOpensOneJobAndIsNeverLogged(t *testing.T) {
	sluice, _ := startEcho(t, keys+"log: {level: debug}\n")
	acme, edge := sluice.Client().Key("acme-key"), sluice.Join("edge")
	job := acme.SubmitJob(api.Submission{URL: testbed.ChatPath, Body: acme.ChatBody("{{a}}", `"stream":true`), Inputs: []string{"a"}})
	other, path := finished(acme, "other"), "/v1/jobs/"+job.ID
	anonymous, page := edge.Client(), edge.Client().Key(job.Token)

	put(page, job.ID, "a", "private words").Want(http.StatusOK)
	for _, route := range []string{"/wait", "", "/result", "/stream", "/inputs/a"} {
		page.Get(path + route).Want(http.StatusOK)
		anonymous.Get(path + route + "?token=" + job.Token).Want(http.StatusOK)
		refused(t, page.Get("/v1/jobs/"+other.ID+route), api.InvalidKey, "key")
		refused(t, anonymous.Get(path+route+"?token=acme-key"), api.InvalidKey, "key")
		refused(t, anonymous.Key("rival-key").Get(path+route), api.UnknownJob, "no such job")
	}
	for _, request := range []string{
		"POST " + path + "/cancel", "POST " + path + "/retry", "DELETE " + path, "POST /v1/jobs", "GET /v1/jobs",
		"GET /v1/events", "GET /v1/usage", "POST " + testbed.ChatPath,
	} {
		method, route, _ := strings.Cut(request, " ")
		refused(t, page.Do(method, route+"?token="+job.Token, nil), api.InvalidKey, "key")
	}
	equal(t, "the token in a later read", acme.Job(job.ID).Token, "")
	anonymous.Get("/nowhere?token=" + job.Token).Want(http.StatusNotFound)
	anonymous.With("X-Padding", strings.Repeat("x", 9<<10)).Get(path + "?token=" + job.Token).Want(http.StatusRequestHeaderFieldsTooLarge)

	seen := string(anonymous.Get("/metrics").Body)
	edge.Stop()
	sluice.Restart()
	sluice.Client().Key(job.Token).Get(path).Want(http.StatusOK)
	seen += edge.Logs() + sluice.Logs()
	for _, secret := range []string{job.Token, "acme-key", "private words"} {
		equal(t, secret+" is in logs or metrics", strings.Contains(seen, secret), false)
	}
}

func TestOnlyListedOriginsMayReadReplies(t *testing.T) {
	const allowOrigin, extension = "Access-Control-Allow-Origin", "chrome-extension://abcdefghijklmnopabcdefghijklmnop"
	sluice, _ := startEcho(t, keys+`cors: {origins: ["https://app.example.com", "`+extension+`"]}`)
	job := finished(sluice.Client().Key("acme-key"), "hi")
	path := "/v1/jobs/" + job.ID
	from := func(origin string) *testbed.Client { return sluice.Client().With("Origin", origin) }
	preflight := func(origin string) testbed.Reply {
		asking := from(origin).With("Access-Control-Request-Method", "PUT").With("Access-Control-Request-Headers", "authorization")
		return asking.Do(http.MethodOptions, path+"/inputs/a", nil)
	}
	for _, origin := range []string{"https://app.example.com", extension} {
		allowed := preflight(origin).Want(http.StatusNoContent).Header
		equal(t, "the preflight's origin", allowed.Get(allowOrigin), origin)
		equal(t, "the preflight's headers", allowed.Get("Access-Control-Allow-Headers"), "authorization")
		equal(t, "PUT is allowed", strings.Contains(allowed.Get("Access-Control-Allow-Methods"), "PUT"), true)
		equal(t, "a reply's origin", from(origin).Key(job.Token).Get(path).Want(http.StatusOK).Header.Get(allowOrigin), origin)
		equal(t, "an error's origin", from(origin).Get(path).Want(http.StatusUnauthorized).Header.Get(allowOrigin), origin)
	}
	for _, origin := range []string{"https://app.example.com.example.org", "http://app.example.com", "null"} {
		refused(t, preflight(origin), api.ForbiddenOrigin, "cors.origins")
		equal(t, "a stranger's origin", from(origin).Key(job.Token).Get(path).Header.Get(allowOrigin), "")
	}
}
