//go:build !linux

package testbed

import "syscall"

// dieWithParent has no means outside Linux: there only the test's cleanup ends a child.
func dieWithParent() *syscall.SysProcAttr { return nil }
