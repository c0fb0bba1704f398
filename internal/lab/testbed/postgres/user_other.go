//go:build !unix

package postgres

import (
	"os/exec"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func giveToServerUser(testbed.TB, string) {}

func runAsServerUser(testbed.TB, *exec.Cmd) {}
