package testbed

import "syscall"

// dieWithParent covers the ends that run no cleanup: a panic, a test's timeout, a SIGKILL.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
