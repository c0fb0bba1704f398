package need

import "testing"

// Browser returns the path of Chromium's headless shell, which takes a third of the CPU that the whole browser does.
func Browser(t testing.TB) string {
	t.Helper()
	return Program(t, "chromium-headless-shell", "Debian's package of that name")
}
