package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
)

// restored starts a Sluice from a backup, in an empty folder.
func restored(t *testing.T, config, backup string) *testbed.Sluice {
	t.Helper()
	sluice := testbed.Serve(t, config)
	sluice.Kill()
	testbed.Check(t, "empty the folder", os.RemoveAll(sluice.DataDir))
	t.Log(succeeds(t, "restore", "--config", sluice.ConfigPath, backup))
	sluice.Restart()
	return sluice
}

// withFallback has every other job fail on its first target, so that some are on their way between queues.
func withFallback(t *testing.T, provider *testbed.Provider, limits string, delay time.Duration) string {
	first := testbed.NewProvider(t)
	var calls atomic.Int64
	first.Handle(func(call *testbed.Call) {
		if time.Sleep(delay); calls.Add(1)%2 == 0 {
			call.Status(http.StatusInternalServerError, nil, "{}")
		} else {
			echo(call)
		}
	})
	return fmt.Sprintf("providers:\n  first: {base_url: %q, limits: {%s}}\n  main: {base_url: %q, limits: {%[2]s}}\n"+
		"models: {\"*\": [{provider: first}, {provider: main}]}\n", first.URL+"/v1", limits, provider.URL+"/v1")
}

func TestABackupTakenUnderLoadFinishesItsJobsAndKeepsItsLedger(t *testing.T) {
	t.Parallel()
	provider := echoing(t)
	source := testbed.Serve(t, withFallback(t, provider, "concurrency: 1", 20*time.Millisecond))
	front := &balancer{edges: []*testbed.Client{source.Client()}}
	var mu sync.Mutex
	accepted := map[string]string{}
	load := startLoad(t, func(prompt string) error {
		id, err := front.submit(prompt)
		mu.Lock()
		accepted[id] = prompt
		mu.Unlock()
		time.Sleep(time.Millisecond) // bounds the backlog on a fast machine
		return err
	})
	// A held call has no outcome to be booked from again, so only the ledger knows of it.
	source.Client().Tenant("earlier").Chat("held").Want(http.StatusOK)
	source.Client().Usage(1)
	const lines = 100
	batch := startBatch(t, source.Client().Tenant("batch"), lines)
	load.advance(200)
	mu.Lock()
	before := maps.Clone(accepted)
	mu.Unlock()
	backup := filepath.Join(t.TempDir(), "backup.zip")
	succeeds(t, "backup", "--config", source.ConfigPath, backup)
	load.stop()
	source.Kill()

	sluice := restored(t, withFallback(t, provider, unlimited, 0), backup)
	client, found := sluice.Client(), 0
	for id, prompt := range accepted {
		// A job that came during the backup may be missing, but not stuck.
		if before[id] != "" || client.Get("/v1/jobs/"+id).Status != http.StatusNotFound {
			wantAnswer(t, client, id, prompt)
			found++
		}
	}
	wantBatchOutput(t, client, batch, lines)
	js := testbed.JetStream(t, sluice.NATSURL)
	testbed.AwaitEmpty(t, js, "SLUICE_QUEUE")
	if outcomes := streamInfo(t, js, "SLUICE_OUTCOMES").State.Msgs; outcomes != uint64(found+lines) {
		t.Errorf("%d jobs have %d outcomes", found+lines, outcomes)
	}
	// The ledger is saved last, so it may also know of a job that came too late for the rest.
	if booked, most := client.Usage(found + lines + 1)[0].Requests, len(accepted)+lines+1; booked > int64(most) {
		t.Errorf("%d requests are booked as %d", most, booked)
	}
	if booked := client.Get("/v1/usage?tenant=earlier").Get("data.0.requests").Int(); booked != 1 {
		t.Errorf("the call before the backup is booked %d times", booked)
	}
	t.Logf("%d jobs before the backup, %d in it, %d in all", len(before), found, len(accepted))
}

// stocked starts a Sluice with a job in every state, a key, a pause and usage. check finds them all in another.
func stocked(t *testing.T) (config string, source *testbed.Sluice, check func(*testbed.Sluice)) {
	provider := echoing(t)
	config = testbed.OneProvider(provider.URL, unlimited) + "admin_key: admin\n"
	source = testbed.Serve(t, config)
	client := source.Client().Key("admin")
	key := testbed.Decode[api.Key](client.Post("/v1/keys", api.Key{Tenant: "default"}), http.StatusCreated)
	client.Chat("held").Want(http.StatusOK)
	ended := client.With(api.HeaderIdempotencyKey, "once").Submit(large("ended"))
	client.Wait(ended.ID)
	client.Usage(2)
	provider.Handle(nil)
	running := client.Submit("running")
	provider.Next()
	client.Pause(api.Pause{})
	queued, released, waiting := client.Submit(large("queued")), submitWithInput(client), submitWithInput(client)
	putInput(client, released.ID, large("released"))
	streamed := client.Submit("streamed", `"stream":true`)

	return config, source, func(restored *testbed.Sluice) {
		t.Helper()
		client := restored.Client().Key("admin")
		provider.Handle(echo)
		if got := client.Key(key.Secret).With(api.HeaderIdempotencyKey, "once").Submit(large("ended")); got.ID != ended.ID || got.Status != api.Succeeded {
			t.Errorf("the repeat of %s is %s, %s", ended.ID, got.ID, got.Status)
		}
		// Erasing removes a job's old queue message, whose number no other job may have by now.
		wantAnswer(t, client, ended.ID, large("ended"))
		client.Do(http.MethodDelete, "/v1/jobs/"+ended.ID, nil).Want(http.StatusOK)
		if status := client.Status(); len(status.Pauses) != 1 {
			t.Errorf("the pauses are %v", status.Pauses)
		}
		client.Resume(api.Pause{})
		putInput(client.Key(waiting.Token), waiting.ID, "waiting")
		for id, text := range map[string]string{
			running.ID: "running", queued.ID: large("queued"), released.ID: large("released"), waiting.ID: "waiting", streamed.ID: "streamed",
		} {
			wantAnswer(t, client, id, text)
		}
		if booked := client.Usage(7)[0].Requests; booked != 7 {
			t.Errorf("7 requests are booked as %d", booked)
		}
	}
}

func TestABackupOfAStoppedSluiceHasJobsInEveryState(t *testing.T) {
	t.Parallel()
	config, source, check := stocked(t)
	source.Kill()
	backup := filepath.Join(t.TempDir(), "backup.zip")
	succeeds(t, "backup", "--data-dir", source.DataDir, backup)
	check(restored(t, config, backup))
}

func TestABackupOfOneProcessRestoresIntoAClusterThatIsStillStarting(t *testing.T) {
	t.Parallel()
	config, source, check := stocked(t)
	backup := filepath.Join(t.TempDir(), "backup.zip")
	succeeds(t, "backup", "--config", source.ConfigPath, backup)
	source.Kill()

	servers := natscluster.New(t, natscluster.Options{Nodes: 2})
	sluice := testbed.Serve(t, config+"nats: {replicas: 3}\n", testbed.NATS(servers.URL()), testbed.Unready())
	sluice.Kill()
	servers.Start()
	observer := testbed.JetStream(t, servers.Nodes[0].URL()).Conn()
	var refused atomic.Bool
	_, err := observer.Subscribe("$JS.EVENT.ADVISORY.API", func(audit *nats.Msg) {
		refused.CompareAndSwap(false, bytes.Contains(audit.Data, []byte("no suitable peers")))
	})
	testbed.Check(t, "watch the API", errors.Join(err, observer.Flush()))
	restore := testbed.Start(t, nil, testbed.Binary(t), "restore", "--config", sluice.ConfigPath, backup)
	testbed.Eventually(t, "two servers to refuse three replicas", refused.Load)
	servers.Grow()
	if code := restore.ExitCode(); code != 0 {
		t.Fatalf("the restore exited with %d", code)
	}
	failsWith(t, "never overwrites", "restore", "--config", sluice.ConfigPath, "--data-dir", t.TempDir(), backup)
	sluice.Restart()
	sluice.WaitReady(sluice.URL + "/readyz")
	check(sluice)
}

func TestARestoreRefusesDamageAndOverwritesNothing(t *testing.T) {
	t.Parallel()
	source := testbed.Serve(t, testbed.OneProvider(echoing(t).URL, unlimited))
	job := source.Client().Submit("kept")
	backup, empty := filepath.Join(t.TempDir(), "backup.zip"), t.TempDir()
	failsWith(t, "holds no Sluice data", "backup", "--data-dir", empty, backup)
	succeeds(t, "backup", "--config", source.ConfigPath, backup)
	succeeds(t, "backup", "--config", source.ConfigPath, backup) // an older backup is the one thing that it replaces
	failsWith(t, "is not a backup", "backup", "--config", source.ConfigPath, source.ConfigPath)
	failsWith(t, "never overwrites", "restore", "--config", source.ConfigPath, backup)
	wantAnswer(t, source.Client(), job.ID, "kept")

	whole, err := os.ReadFile(backup)
	testbed.Check(t, "read the backup", err)
	failsWith(t, "not a whole backup", "restore", "--data-dir", empty, writeFile(t, whole[:len(whole)/2]))
	whole[100] ^= 1
	failsWith(t, "checksum", "restore", "--data-dir", empty, writeFile(t, whole))
	if left, _ := os.ReadDir(empty); len(left) > 0 {
		t.Errorf("the folder now has %v", left)
	}
}
