package main

import "testing"

func TestCgroupIsMadeWhereItsVersionAllows(t *testing.T) {
	for memberships, want := range map[string]string{
		"0::/\n4:memory:/ci/job\n1:cpu:/\n": "/sys/fs/cgroup/memory/ci/job",
		"0::/user.slice/shell.scope\n":      "/sys/fs/cgroup/user.slice",
		"0::/\n":                            "/sys/fs/cgroup",
		"1:cpu:/\n":                         "",
	} {
		if layout, err := layoutOf(memberships); layout.parent != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q and %v, want %q", memberships, layout.parent, err, want)
		}
	}
}
