package main

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// cgroupLayout says where a memory cgroup can be made, and what its files are called.
type cgroupLayout struct {
	parent              string
	limit, swap, events string
	// swapHasMemory is set if the limit on swap counts memory too.
	swapHasMemory bool
}

// layoutOf reads the text of /proc/self/cgroup.
func layoutOf(memberships string) (layout cgroupLayout, err error) {
	const root = "/sys/fs/cgroup"
	err = errors.New("this process is in no cgroup")
	for line := range strings.Lines(memberships) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, own, _ := strings.Cut(rest, ":")
		if slices.Contains(strings.Split(controllers, ","), "memory") {
			return cgroupLayout{path.Join(root, "memory", own), "memory.limit_in_bytes", "memory.memsw.limit_in_bytes", "memory.oom_control", true}, nil
		}
		// In version 2 a cgroup with processes cannot limit its children, so the new one goes beside it.
		if controllers == "" {
			layout, err = cgroupLayout{path.Join(root, path.Dir(own)), "memory.max", "memory.swap.max", "memory.events", false}, nil
		}
	}
	return layout, err
}

// capped returns a program that runs the binary in a new cgroup with that much memory and no swap. The binary is
// in it from its start, as in a container. If the kernel kills it for its memory, the scene fails.
func capped(t testbed.TB, binary string, bytes int64) string {
	const cannot = "cannot cap memory on this machine"
	memberships, err := os.ReadFile("/proc/self/cgroup")
	testbed.Check(t, cannot, err)
	layout, err := layoutOf(string(memberships))
	testbed.Check(t, cannot, err)
	dir, err := os.MkdirTemp(layout.parent, "sluice-bench-")
	testbed.Check(t, cannot, err)
	t.Cleanup(func() {
		events, _ := os.ReadFile(filepath.Join(dir, layout.events)) // It is missing only if the limit could not be set.
		if _, kills, found := strings.Cut(string(events), "oom_kill "); found && !strings.HasPrefix(kills, "0") {
			t.Errorf("the process was killed at its cap of %d MiB", bytes/mib)
		}
		testbed.Check(t, "remove the cgroup", os.Remove(dir))
	})
	testbed.Check(t, cannot, setControl(dir, layout.limit, bytes))
	var swap int64
	if layout.swapHasMemory {
		swap = bytes
	}
	// A kernel that does not account for swap has no such file.
	if err := setControl(dir, layout.swap, swap); !errors.Is(err, os.ErrNotExist) {
		testbed.Check(t, cannot, err)
	}

	program := filepath.Join(t.TempDir(), "sluice")
	script := fmt.Sprintf("#!/bin/sh\necho $$ > %s && exec %s \"$@\"\n", shellWord(filepath.Join(dir, "cgroup.procs")), shellWord(binary))
	testbed.Check(t, "write a script", os.WriteFile(program, []byte(script), 0o700))
	return program
}

func setControl(dir, name string, value int64) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(strconv.FormatInt(value, 10))
	return errors.Join(err, file.Close())
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
