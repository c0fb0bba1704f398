// Package natscli runs the commands and the server configuration in docs/nats.md as they stand.
package natscli
