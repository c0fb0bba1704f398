// Package cluster tests how the built binary is operated: on an outside NATS, through restarts and
// upgrades, on full storage, and from a backup.
package cluster
