// Package jobs tests kept jobs on the built binary, over HTTP and over NATS.
package jobs
