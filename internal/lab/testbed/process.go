package testbed

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// logTail is how much of a process's log a failed test shows.
const logTail = 8 << 10

// Process is a child that is killed when the test ends. One goroutine at a time may steer it.
type Process struct {
	t         TB
	args, env []string
	dir       string
	logPath   string
	// readyURL, if set, is what Restart waits for.
	readyURL string

	cmd    *exec.Cmd
	exited chan struct{}
}

// Start runs a program with further NAME=value variables, and does not wait for it to be ready.
func Start(t TB, env []string, program string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, args: append([]string{program}, args...), env: append(Environ(), env...), dir: t.TempDir()}
	p.logPath = filepath.Join(p.dir, "log")
	if path, kept := keptLog(t, filepath.Base(program)); kept {
		p.logPath = path
	}
	p.start()
	t.Cleanup(p.finish)
	return p
}

// Environ is this process's environment without what could lead Sluice to a real service.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		prefix, _, _ := strings.Cut(variable, "_")
		return slices.Contains([]string{"SLUICE", "OPENAI", "ANTHROPIC", "AZURE", "AWS", "GOOGLE", "CLOUD", "OTEL", "NATS"}, prefix)
	})
}

func (p *Process) start() {
	p.t.Helper()
	log, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	Check(p.t, "open a log", err)
	defer log.Close()
	cmd := exec.Command(p.args[0], p.args[1:]...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = p.env, p.dir, log, log
	cmd.SysProcAttr = dieWithParent()

	started, exited := make(chan error), make(chan struct{})
	go func() {
		// To dieWithParent the parent is a thread, so this one has to outlive the child.
		runtime.LockOSThread()
		defer close(exited)
		forking.Lock()
		err := cmd.Start()
		forking.Unlock()
		started <- err
		_ = cmd.Wait() // ExitCode tells how it ended.
	}()
	Check(p.t, "start "+p.args[0], <-started)
	p.cmd, p.exited = cmd, exited
}

func (p *Process) finish() {
	p.Kill()
	logs := p.Logs()
	if at := strings.Index(logs, "WARNING: DATA RACE"); at >= 0 {
		p.t.Errorf("%s has a data race:\n%s", p, logs[at:min(len(logs), at+logTail)])
	}
	if p.t.Failed() {
		p.t.Logf("end of the log of %s (%s):\n%s", p, filepath.Base(p.logPath), logs[max(0, len(logs)-logTail):])
	}
}

func (p *Process) String() string {
	return filepath.Base(p.args[0]) + " " + strings.Join(p.args[1:], " ")
}

// WaitReady waits until a GET of the URL gives 200. Every later Restart waits for the same.
func (p *Process) WaitReady(url string) {
	p.t.Helper()
	p.readyURL = url
	probe := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	Eventually(p.t, p.String()+" to be ready", func() bool {
		if !p.Running() {
			p.t.Fatalf("%s exited with code %d before it was ready", p, p.ExitCode())
		}
		reply, err := probe.Get(url)
		if err != nil {
			return false
		}
		reply.Body.Close()
		return reply.StatusCode == http.StatusOK
	})
}

// Running reports whether the process has not exited.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// ExitCode waits for the process to exit. It is -1 if a signal ended it.
func (p *Process) ExitCode() int {
	p.t.Helper()
	Receive(p.t, p.String()+" to exit", p.exited)
	return p.cmd.ProcessState.ExitCode()
}

// Signal sends a signal and does not wait.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	Check(p.t, "signal "+p.String(), p.cmd.Process.Signal(signal))
}

// Kill sends SIGKILL and waits until the process is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process has exited already.
	p.ExitCode()
}

// Stop sends SIGTERM and returns the exit code.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.ExitCode()
}

// Restart kills the process if it still runs, and starts it again on the same ports and folder.
func (p *Process) Restart() {
	p.t.Helper()
	p.Kill()
	p.start()
	if p.readyURL != "" {
		p.WaitReady(p.readyURL)
	}
}

// Freeze stops the process where it is, with its connections open, until Thaw.
func (p *Process) Freeze() {
	p.t.Helper()
	Check(p.t, "freeze "+p.String(), p.handle().Suspend())
	Eventually(p.t, p.String()+" to freeze", func() bool {
		status, err := p.handle().Status()
		return err == nil && slices.Contains(status, process.Stop)
	})
}

// Thaw lets a frozen process go on.
func (p *Process) Thaw() {
	p.t.Helper()
	Check(p.t, "thaw "+p.String(), p.handle().Resume())
}

// PID is that of the latest start.
func (p *Process) PID() int { return p.cmd.Process.Pid }

func (p *Process) handle() *process.Process { return &process.Process{Pid: int32(p.PID())} }

// RSS is the resident memory in bytes.
func (p *Process) RSS() int64 {
	p.t.Helper()
	memory, err := p.handle().MemoryInfo()
	Check(p.t, "read the memory of "+p.String(), err)
	return int64(memory.RSS)
}

// CPUTime is the user and system time used since the latest start.
func (p *Process) CPUTime() time.Duration {
	p.t.Helper()
	times, err := p.handle().Times()
	Check(p.t, "read the CPU time of "+p.String(), err)
	return time.Duration((times.User + times.System) * float64(time.Second))
}

// Logs is all that the process has written to stdout and stderr, over all of its starts.
func (p *Process) Logs() string {
	p.t.Helper()
	logs, err := os.ReadFile(p.logPath)
	Check(p.t, "read the log of "+p.String(), err)
	return string(logs)
}

// WaitLog waits until the logs hold the text.
func (p *Process) WaitLog(text string) {
	p.t.Helper()
	Eventually(p.t, p.String()+" to log "+text, func() bool { return strings.Contains(p.Logs(), text) })
}
