//go:build unix

package postgres

import (
	"errors"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func giveToServerUser(t testbed.TB, dir string) {
	t.Helper()
	if owner := serverUser(t); owner != nil {
		testbed.Check(t, "give a folder to PostgreSQL", os.Chown(dir, int(owner.Uid), int(owner.Gid)))
	}
}

func runAsServerUser(t testbed.TB, cmd *exec.Cmd) {
	t.Helper()
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: serverUser(t)}
}

// serverUser is nil unless the test runs as root, which PostgreSQL refuses to do.
func serverUser(t testbed.TB) *syscall.Credential {
	t.Helper()
	if os.Geteuid() != 0 {
		return nil
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		missing(t, "the user postgres, since it runs as root")
	}
	uid, uidErr := strconv.ParseUint(account.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(account.Gid, 10, 32)
	testbed.Check(t, "read the ids of the user postgres", errors.Join(uidErr, gidErr))
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}
