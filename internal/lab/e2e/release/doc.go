// Package release tests the built binary against the release: on its data, beside its processes, and
// under its NATS permissions.
package release
