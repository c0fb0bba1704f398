// Package postgres runs a private PostgreSQL server for a test.
package postgres

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/need"
)

// Server is a real PostgreSQL on a loopback port, with an empty database.
type Server struct {
	t       testbed.TB
	bin     string
	dir     string
	address string
	running bool
	frozen  []*process.Process
}

// Start makes and starts a server that is removed when the test ends.
func Start(t testbed.TB) *Server {
	t.Helper()
	s := &Server{t: t, bin: findPrograms(t), address: testbed.FreeAddress(t)}

	// Not t.TempDir: the server may run as a user that cannot enter it.
	var err error
	s.dir, err = os.MkdirTemp("", "sluice-postgres-")
	testbed.Check(t, "make a folder", err)
	t.Cleanup(func() {
		defer os.RemoveAll(s.dir)
		s.Stop()
	})
	giveToServerUser(t, s.dir)

	s.run("initdb", "--pgdata", s.dir, "--username", "sluice", "--auth", "trust", "--encoding", "UTF8", "--no-locale", "--no-sync")
	host, port, _ := strings.Cut(s.address, ":")
	settings := fmt.Sprintf("listen_addresses = '%s'\nport = %s\nunix_socket_directories = ''\nfsync = off\n", host, port)
	// initdb made this file, so it keeps its owner.
	testbed.Check(t, "configure PostgreSQL", os.WriteFile(filepath.Join(s.dir, "postgresql.auto.conf"), []byte(settings), 0o600))
	s.Start()
	return s
}

// URL names the database. It stays the same across Stop and Start.
func (s *Server) URL() string { return "postgres://sluice@" + s.address + "/postgres" }

// Start starts a stopped server again, with its data, and waits until it takes connections.
func (s *Server) Start() {
	s.t.Helper()
	if !s.running {
		s.run("pg_ctl", "start", "--pgdata", s.dir, "--wait", "--log", s.logFile())
		s.running = true
	}
}

// Stop breaks all connections and waits until the server is gone.
func (s *Server) Stop() {
	s.t.Helper()
	s.stop("fast")
}

// Kill ends the server with no checkpoint, so that the next Start recovers as after a crash.
func (s *Server) Kill() {
	s.t.Helper()
	s.stop("immediate")
}

func (s *Server) stop(mode string) {
	s.t.Helper()
	if s.Thaw(); s.running {
		s.running = false
		s.run("pg_ctl", "stop", "--pgdata", s.dir, "--wait", "--mode", mode)
	}
}

// Freeze stops all of the server's processes where they are, with their connections open, until Thaw.
func (s *Server) Freeze() {
	s.t.Helper()
	lockFile, err := os.ReadFile(filepath.Join(s.dir, "postmaster.pid"))
	testbed.Check(s.t, "find PostgreSQL", err)
	firstLine, _, _ := strings.Cut(string(lockFile), "\n")
	pid, err := strconv.ParseInt(firstLine, 10, 32)
	testbed.Check(s.t, "find PostgreSQL", err)

	// The parent goes first, so that it starts no more children.
	parent := &process.Process{Pid: int32(pid)}
	testbed.Check(s.t, "freeze PostgreSQL", parent.Suspend())
	s.frozen = append(s.frozen, parent)
	children, err := parent.Children()
	testbed.Check(s.t, "list PostgreSQL's processes", err)
	for _, child := range children {
		if child.Suspend() == nil { // else it has just exited
			s.frozen = append(s.frozen, child)
		}
	}
}

// Thaw lets a frozen server go on.
func (s *Server) Thaw() {
	for _, frozen := range s.frozen {
		_ = frozen.Resume() // It fails only for a child that was exiting.
	}
	s.frozen = nil
}

func (s *Server) logFile() string { return filepath.Join(s.dir, "server.log") }

func (s *Server) run(program string, args ...string) {
	s.t.Helper()
	cmd := exec.Command(filepath.Join(s.bin, program), args...)
	cmd.Dir = s.dir
	runAsServerUser(s.t, cmd)
	if output, err := cmd.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(s.logFile())
		s.t.Fatalf("%s %s: %v\n%s%s", program, args[0], err, output, log)
	}
}

// findPrograms returns the directory of initdb and pg_ctl. Debian keeps them off PATH.
func findPrograms(t testbed.TB) string {
	t.Helper()
	if path, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(path)
	}
	paths, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(paths) == 0 {
		missing(t, "PostgreSQL's initdb and pg_ctl")
	}
	return filepath.Dir(paths[len(paths)-1])
}

// missing skips a test, and fails a program that is no test.
func missing(t testbed.TB, what string) {
	t.Helper()
	const install = "the postgresql package"
	if test, ok := t.(testing.TB); ok {
		need.Missing(test, what, install)
	}
	t.Fatalf("this needs %s: install %s", what, install)
}
