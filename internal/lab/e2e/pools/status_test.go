package pools

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/need"
)

const withOverflow = "pools: {fleet: {members: [{provider: a}, {provider: b, model: own}, {provider: c, overflow_after: 1h}]}}\n"

// awaitMember waits until status shows a member of the pool that passes the test.
func (r *rig) awaitMember(what string, test func(api.MemberStatus) bool) (found api.MemberStatus) {
	r.t.Helper()
	testbed.Eventually(r.t, what, func() bool {
		members := r.Status().Pools[0].Members
		i := slices.IndexFunc(members, test)
		if i >= 0 {
			found = members[i]
		}
		return i >= 0
	})
	return found
}

// wantMetrics waits for the values, since a permit that a worker holds for a moment counts as a running call.
func wantMetrics(t *testing.T, client *testbed.Client, want map[string]float64) {
	t.Helper()
	var got testbed.Metrics
	defer func() { t.Logf("the metrics are %v", got) }()
	testbed.Eventually(t, fmt.Sprint(want), func() bool {
		got = client.Metrics()
		maps.DeleteFunc(got, func(series string, _ float64) bool { _, wanted := want[series]; return !wanted })
		return maps.Equal(got, want)
	})
}

func (r *rig) wantPrinted(args string, texts ...string) {
	r.t.Helper()
	cmd := exec.Command(testbed.Binary(r.t), strings.Fields(args)...)
	cmd.Env = append(testbed.Environ(), "SLUICE_URL="+r.sluice.URL)
	output, err := cmd.CombinedOutput()
	testbed.Check(r.t, string(output), err)
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(string(output)), " "), text) {
			r.t.Errorf("sluice %s does not say %q:\n%s", args, text, output)
		}
	}
}

func answerFromCache(prompt, cached int) func(*testbed.Call) {
	return func(call *testbed.Call) {
		call.Status(http.StatusOK, nil, fmt.Sprintf(`{"choices": [{"message": {"role": "assistant", "content": "ok"}}],
			"usage": {"prompt_tokens": %d, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": %d}}}`, prompt, cached))
	}
}

func TestAPoolsDepthCoversItsBranchesAndQuotasCountEachJobOnce(t *testing.T) {
	r := start(t, "concurrency: 1", withOverflow+"models: {direct: [{provider: a}], '*': [{pool: fleet}]}")
	r.wantPrinted("pause --provider @fleet", "Paused: provider @fleet")
	r.Pause(api.Pause{Provider: "a", Priority: "low"})
	for i := range 12 {
		r.Tenant(fmt.Sprint("tenant", i%2)).Submit("hello", fmt.Sprintf(`"prompt_cache_key": "%d"`, i))
	}
	for range 5 {
		r.Priority("low").SubmitJob(api.Submission{URL: "/v1/embeddings", Body: []byte(`{"model": "embed", "input": "shared"}`)})
	}
	r.Model("direct").Priority("low").Submit("direct")

	status := r.Status()
	depths, pooled := map[string]int{}, map[string]int{}
	for _, queue := range status.Pools[0].Queues {
		if depths[queue.Priority] = queue.Depth; (queue.Depth > 0) != (queue.OldestSeconds > 0) {
			t.Errorf("the pool has %+v", queue)
		}
	}
	if !maps.Equal(depths, map[string]int{"urgent": 0, "high": 0, "normal": 12, "low": 5}) || !status.Pools[0].Paused {
		t.Errorf("the pool is %+v", status.Pools[0])
	}
	for _, quota := range status.Quotas {
		for _, queue := range quota.Queues {
			pooled[quota.Name] += queue.Pooled
		}
	}
	if len(pooled) != len(r.providers()) || pooled["a"]+pooled["b"] != 17 || pooled["a"] == 0 || pooled["b"] <= 5 || r.Depth() != 18 {
		t.Errorf("the quotas have %v of the pool's jobs, and %d jobs in all", pooled, r.Depth())
	}
	wantMetrics(t, r.Client, map[string]float64{
		`sluice_pool_depth{pool="fleet",priority="normal"}`: 12, `sluice_pool_depth{pool="fleet",priority="high"}`: 0,
		`sluice_queue_depth{priority="low",quota="a"}`: 1, `sluice_queue_depth{priority="low",quota="b"}`: 5,
	})
	if sum := r.Metrics().Sum("sluice_queue_depth"); sum != 18 {
		t.Errorf("sluice_queue_depth adds up to %v", sum)
	}
	r.wantPrinted("status", "@fleet normal 12", "@fleet low 5", "a low 1", "@fleet c (overflow) - 0 of 1 0 0 - pool paused")

	handle((*testbed.Call).Simulate, r.a, r.b)
	r.wantPrinted("resume --provider @fleet", "Paused: provider a")
	testbed.Eventually(t, "only the direct job to be left", func() bool { return r.Depth() == 1 })
}

func TestOnlyAConfiguredPoolCanBePaused(t *testing.T) {
	r := start(t, "", threeMembers+onlyThePool)
	for name, hint := range map[string]string{"@other": "unknown provider", "@": "unknown provider", "@a": "unknown provider", "fleet": `"@fleet"`} {
		if message := r.Post("/v1/pause", api.Pause{Provider: name}).Want(http.StatusBadRequest).Get("error.message").Str; !strings.Contains(message, hint) {
			t.Errorf("%s: %s", name, message)
		}
	}
}

func TestAMembersUseAndCacheShareAreSummedOverTheWorkers(t *testing.T) {
	r := start(t, "concurrency: 2", withOverflow+"models: {qwen: [{pool: fleet}]}")
	r.sluice.Join("worker")
	client := r.Model("qwen")
	r.Pause(api.Pause{Provider: "a"})
	for i := range 16 {
		pending := client.BeginChat("hello")
		answerFromCache(100, 50+i%2*50)(r.b.Next())
		pending.Reply().Want(http.StatusOK)
	}
	client.Submit("runs")
	r.b.Next()

	b := r.awaitMember("b's calls", func(m api.MemberStatus) bool { return m.Use.RPM == 16 && m.Use.Concurrency == 1 })
	if b.Name != "b/own" || b.Model != "own" || b.Quota != "b" || b.Limits.Concurrency != 2 || b.CacheShare == nil || *b.CacheShare != 0.75 {
		t.Errorf("b is %+v", b)
	}
	members := r.Status().Pools[0].Members
	if a, c := members[0], members[2]; len(members) != 3 || !a.Paused || a.Model != "qwen" || a.CacheShare != nil || a.Overflow || !c.Overflow || c.Paused {
		t.Errorf("the members are %+v", members)
	}
	wantMetrics(t, client, map[string]float64{
		`sluice_pool_member_cache_ratio{member="b/own",pool="fleet"}`:               0.75,
		`sluice_pool_member_use{limit="concurrency",member="b/own",pool="fleet"}`:   1,
		`sluice_pool_member_limit{limit="concurrency",member="b/own",pool="fleet"}`: 2,
		`sluice_pool_member_state{member="b/own",pool="fleet",state="up"}`:          1,
		`sluice_pool_member_state{member="a",pool="fleet",state="paused"}`:          1,
	})
	r.wantPrinted("status", "@fleet a qwen 0 of 2 0 0 - paused", "@fleet b own", "of 2 16 1,616 75% ok")
}

func TestAMemberThatIsDownOrCoolingDownSaysSo(t *testing.T) {
	r := start(t, "concurrency: 1", threeMembers+onlyThePool)
	r.a.Handle(func(call *testbed.Call) {
		call.Status(http.StatusUnauthorized, nil, `{"error": {"code": "invalid_api_key"}}`)
	})
	r.b.Handle(func(call *testbed.Call) {
		call.Status(http.StatusTooManyRequests, map[string]string{"Retry-After": "50"}, "{}")
	})
	for range 4 {
		r.Submit("hello")
	}
	r.awaitMember("a to be down", func(m api.MemberStatus) bool {
		return m.Name == "a" && m.State == "down" && m.Reason == "provider_auth"
	})
	r.awaitMember("b to cool down", func(m api.MemberStatus) bool { return m.Name == "b" && m.State == "up" && !m.CooldownUntil.IsZero() })
	wantMetrics(t, r.Client, map[string]float64{
		`sluice_pool_member_state{member="a",pool="fleet",state="down"}`:    1,
		`sluice_pool_member_state{member="a",pool="fleet",state="up"}`:      0,
		`sluice_pool_member_state{member="b",pool="fleet",state="cooling"}`: 1,
		`sluice_pool_member_state{member="c",pool="fleet",state="up"}`:      1,
	})
	r.wantPrinted("status", "(provider_auth) @fleet b", "left @fleet c")
}

func TestAModelThatIsDownAtAMemberIsNamed(t *testing.T) {
	r := start(t, "concurrency: 1", "pools: {fleet: {members: [{provider: a}]}}\nretry: {base: 1ms}\n"+onlyThePool)
	r.a.Handle(answer)
	r.Model("sound").Chat("hello").Want(http.StatusOK)
	r.a.Handle(fail)
	for range 4 {
		r.Model("broken").Submit("hello")
	}
	r.awaitMember("the model to be down", func(m api.MemberStatus) bool {
		return m.State == "up" && slices.Equal(m.DownModels, []string{"broken"})
	})
}

func TestModelsThatCallersChooseAreListedButMakeNoLabels(t *testing.T) {
	r := start(t, "", "pools: {fleet: {members: [{provider: a}]}}\nmodels: {'chosen-*': [{pool: fleet}], '*': [{provider: a}]}")
	if members := r.Status().Pools[0].Members; len(members) != 1 || members[0].Quota != "" || members[0].State != "up" {
		t.Errorf("before any call, the members are %+v", members)
	}
	for model, handler := range map[string]func(*testbed.Call){"chosen-1": answerFromCache(100, 100), "chosen-2": answerFromCache(300, 0), "direct": answer} {
		r.a.Handle(handler)
		r.Model(model).Chat("hello").Want(http.StatusOK)
	}
	r.Pause(api.Pause{})
	r.Model("chosen-3").Submit("waits")
	var quotas []string
	for _, member := range r.Status().Pools[0].Members {
		quotas = append(quotas, member.Quota)
	}
	if !slices.Equal(quotas, []string{"a/chosen-1", "a/chosen-2", "a/chosen-3"}) {
		t.Errorf("the member has the quotas %q", quotas)
	}
	wantMetrics(t, r.Client, map[string]float64{
		`sluice_pool_member_cache_ratio{member="a",pool="fleet"}`: 0.25, `sluice_queue_depth{priority="normal",quota="a/*"}`: 1,
	})
	for series := range r.Metrics() {
		if strings.Contains(series, "chosen") {
			t.Errorf("a caller has named %s", series)
		}
	}
}

func TestStatusSaysThatAWorkerOfTheReleaseMustBeUpgradedForAPool(t *testing.T) {
	dir := os.Getenv("SLUICE_RELEASE")
	if dir == "" {
		need.Missing(t, "the release", "it with `make release` and name its folder in SLUICE_RELEASE, as `make test` does")
	}
	release, err := filepath.Abs(filepath.Join(dir, "sluice"))
	testbed.Check(t, "find the release", err)
	r := start(t, "", "models: {'*': [{provider: a}]}")
	r.sluice.Join("worker", testbed.Executable(release))
	var status api.Status
	testbed.Eventually(t, "two workers", func() bool {
		status = r.Status()
		return status.Workers == 2
	})
	if strings.Contains(strings.Join(status.Notes, " "), "upgraded") {
		t.Errorf("with no pool, status says %q", status.Notes)
	}
	r.sluice.Reconfigure(r.config(threeMembers + onlyThePool))
	r.sluice.Signal(syscall.SIGHUP)
	testbed.Eventually(t, "the pool", func() bool { return len(r.Status().Pools) == 1 })
	old := status.Processes[slices.IndexFunc(status.Processes, func(p api.Process) bool { return p.Outdated })]
	r.wantPrinted("status", old.ID+" must be upgraded")
}
