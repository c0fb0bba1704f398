package containment

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
	"github.com/sluice-llm/sluice/internal/lab/testbed/need"
)

// ownMounts is set in a test process that has a mount namespace of its own.
const ownMounts = "SLUICE_TEST_OWN_MOUNTS"

// withOwnMounts runs a test in a new process with its own mount namespace, so that no mount outlives it.
func withOwnMounts(t *testing.T, test func()) {
	t.Helper()
	if os.Getenv(ownMounts) != "" {
		test()
		return
	}
	isolation := &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if os.Getuid() != 0 {
		isolation.Cloneflags = syscall.CLONE_NEWUSER
		isolation.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		isolation.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=5m")
	child.Env = append(os.Environ(), ownMounts+"=1", "SLUICE_BINARY="+testbed.Binary(t), "NATS_SERVER_BINARY="+natscluster.Binary(t))
	child.SysProcAttr = isolation
	output, err := child.CombinedOutput()
	switch {
	case child.Process == nil:
		lackMounts(t, err)
	case err != nil:
		t.Fatalf("%v\n%s", err, output)
	case strings.Contains(string(output), "--- SKIP"):
		t.Skipf("%s", output)
	}
}

func lackMounts(t *testing.T, cause error) {
	t.Helper()
	need.Missing(t, fmt.Sprintf("the right to mount a tmpfs (%v)", cause), "a kernel that allows user namespaces, or run it as root")
}

// smallDisk is a real file system of 64 MiB.
type smallDisk struct {
	t   *testing.T
	dir string
}

func mountSmallDisk(t *testing.T, dir string) smallDisk {
	t.Helper()
	testbed.Check(t, "make a folder", os.MkdirAll(dir, 0o700))
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=64m"); err != nil {
		lackMounts(t, err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return smallDisk{t, dir}
}

// fill takes all that is free, as another program would.
func (d smallDisk) fill() {
	d.t.Helper()
	file, err := os.OpenFile(filepath.Join(d.dir, "filler"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	testbed.Check(d.t, "open the filler", err)
	defer file.Close()
	if _, err := file.Write(make([]byte, 64<<20)); !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatalf("filling the disk ended with %v", err)
	}
}

func (d smallDisk) makeRoom() {
	d.t.Helper()
	testbed.Check(d.t, "remove the filler", os.Remove(filepath.Join(d.dir, "filler")))
}

func awaitFullDisk(t *testing.T, sluice *testbed.Sluice) {
	t.Helper()
	testbed.Eventually(t, "/readyz to name the full disk", func() bool {
		reply := sluice.Client().Get("/readyz")
		return reply.Status == http.StatusServiceUnavailable && strings.Contains(string(reply.Body), "storage is full")
	})
	sluice.Client().Get("/healthz").Want(http.StatusOK)
}

func wantStorageFull(t *testing.T, reply testbed.Reply) {
	t.Helper()
	if reply.ErrorCode() != api.StorageFull.Name {
		t.Errorf("on a full disk a request got %d %.200s", reply.Status, reply.Body)
	}
}

func wantEchoed(t *testing.T, client *testbed.Client, job api.Job, prompt string) {
	t.Helper()
	status := client.Wait(job.ID).Status
	if got := client.Result(job.ID).Text(); got != prompt {
		t.Errorf("the job for %.20q is %s with the answer %.20q", prompt, status, got)
	}
}

// manyPages is too long for what is left of a file's last page, so storing it needs free space.
var manyPages = strings.Repeat("x", 100<<10)

func TestAFullDiskMakesSluiceUnreadyAndRoomBringsItBack(t *testing.T) {
	t.Parallel()
	withOwnMounts(t, func() {
		disk, provider := mountSmallDisk(t, t.TempDir()), testbed.NewProvider(t)
		sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 1"), testbed.DataDir(disk.dir))
		client, joined := sluice.Client(), sluice.Join("edge")
		ended := client.Submit("ended")
		provider.Next().Reply("ended")
		client.Usage(1)
		running := client.Submit(manyPages)
		call := provider.Next()
		queued := client.Submit("queued")

		disk.fill()
		provider.Handle(func(call *testbed.Call) { call.Reply(call.Prompt) })
		call.Reply(manyPages)
		sluice.WaitLog("no space left")
		awaitFullDisk(t, sluice)
		wantStorageFull(t, client.Chat("refused"))
		wantStorageFull(t, client.Post("/v1/jobs", api.Submission{URL: testbed.ChatPath, Body: client.ChatBody("refused")}))
		wantEchoed(t, client, ended, "ended")
		if storage := client.Status().Storage; storage.State != api.StorageStuck || client.Metrics().Sum("sluice_storage_full") != 1 {
			t.Errorf("status has %+v, or the metric disagrees", storage)
		}

		disk.makeRoom()
		sluice.WaitReady(sluice.URL + "/readyz")
		joined.WaitReady(joined.URL + "/readyz")
		wantEchoed(t, client, running, manyPages)
		wantEchoed(t, client, queued, "queued")
		wantEchoed(t, client, ended, "ended")
		wantEchoed(t, joined.Client(), joined.Client().Submit("after"), "after")
		client.Chat("held").Want(http.StatusOK)
		if booked, calls := client.Usage(5)[0].Requests, len(provider.Seen()); booked != 5 || calls != 5 {
			t.Errorf("five jobs made %d calls, and %d are booked", calls, booked)
		}
	})
}

func TestNoJobThatWasAcceptedWhileTheDiskFilledIsLost(t *testing.T) {
	t.Parallel()
	withOwnMounts(t, func() {
		disk := mountSmallDisk(t, t.TempDir())
		sluice := serveEchoing(t, "jobs: {lease: 3s}\n", testbed.DataDir(disk.dir))
		client := sluice.Client()
		var submitters sync.WaitGroup
		var accepted sync.Map
		var count atomic.Int64
		for range 4 {
			submitters.Go(func() {
				for {
					prompt := fmt.Sprint(count.Add(1), manyPages[:5000])
					reply := client.Post("/v1/jobs", api.Submission{URL: testbed.ChatPath, Body: client.ChatBody(prompt)})
					if reply.Status != http.StatusAccepted {
						wantStorageFull(t, reply)
						return
					}
					accepted.Store(reply.Get("id").String(), prompt)
				}
			})
		}
		testbed.Eventually(t, "jobs to flow", func() bool { return count.Load() > 50 })
		disk.fill()
		submitters.Wait()

		disk.makeRoom()
		sluice.WaitReady(sluice.URL + "/readyz")
		for id, prompt := range accepted.Range {
			wantEchoed(t, client, api.Job{ID: id.(string)}, prompt.(string))
		}
	})
}

func TestSluiceThatStartsOnAFullDiskLosesNothing(t *testing.T) {
	t.Parallel()
	withOwnMounts(t, func() {
		disk, provider := mountSmallDisk(t, t.TempDir()), testbed.NewProvider(t)
		provider.Handle(func(call *testbed.Call) { call.Reply(call.Prompt) })
		sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, "")+"jobs: {lease: 3s}\n", testbed.DataDir(disk.dir), testbed.Unready())
		sluice.WaitLog("msg=ready")
		client := sluice.Client()
		client.Pause(api.Pause{})
		job := client.Submit(manyPages)

		sluice.Kill()
		disk.fill()
		sluice.Restart()
		testbed.Eventually(t, "the second start", func() bool { return strings.Count(sluice.Logs(), "takes no writes") > 0 })
		disk.fill() // the server has removed some files of its own
		if status := client.Get("/readyz").Status; status != http.StatusServiceUnavailable {
			t.Errorf("/readyz answers %d", status)
		}

		disk.makeRoom()
		sluice.WaitReady(sluice.URL + "/readyz")
		client.Resume(api.Pause{})
		wantEchoed(t, client, job, manyPages)
		client.Usage(1)
	})
}

func TestALedgerOnAFullDiskBooksEverythingOnceThereIsRoom(t *testing.T) {
	t.Parallel()
	withOwnMounts(t, func() {
		disk, provider := mountSmallDisk(t, t.TempDir()), testbed.NewProvider(t)
		provider.Handle(func(call *testbed.Call) { call.Reply("hi") })
		sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, ""), testbed.Roles("worker"))
		recorder := sluice.Join("recorder", testbed.DataDir(disk.dir))
		testbed.Eventually(t, "the ledger", func() bool { return recorder.Client().Metrics().Sum("sluice_recorder_database_up") == 1 })
		client := sluice.Join("edge", testbed.DataDir(disk.dir)).Client()

		disk.fill()
		client.Chat("while full").Want(http.StatusOK)
		recorder.WaitLog("disk is full")
		awaitFullDisk(t, recorder)
		client.Get("/readyz").Want(http.StatusOK)

		disk.makeRoom()
		recorder.WaitReady(recorder.URL + "/readyz")
		client.Usage(1)
	})
}

func TestAnOutsideServerWithAFullDiskIsNamedUntilItIsRestarted(t *testing.T) {
	t.Parallel()
	withOwnMounts(t, func() {
		servers, provider := natscluster.New(t, natscluster.Options{Nodes: 1, JetStream: "max_file_store: 10GB"}), testbed.NewProvider(t)
		provider.Handle(func(call *testbed.Call) { call.Reply(call.Prompt) })
		disk := mountSmallDisk(t, servers.Nodes[0].StoreDir)
		servers.Start()
		edge := testbed.Serve(t, testbed.OneProvider(provider.URL, ""), testbed.Roles("edge"), testbed.NATS(servers.URL()))
		client := edge.Client()
		job := client.Submit("before")

		disk.fill()
		wantStorageFull(t, client.Post("/v1/jobs", api.Submission{URL: testbed.ChatPath, Body: client.ChatBody(manyPages)}))
		awaitFullDisk(t, edge)
		if note := client.Status().Storage.Note; !strings.Contains(note, "restart that server") {
			t.Errorf("status says %q", note)
		}

		disk.makeRoom()
		servers.Nodes[0].Restart()
		edge.WaitReady(edge.URL + "/readyz")
		edge.Join("worker")
		wantEchoed(t, client, job, "before")
		wantEchoed(t, client, client.Submit("after"), "after")
	})
}
