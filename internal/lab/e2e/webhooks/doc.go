// Package webhooks tests, on the built binary, which events receivers get, and that they get them through failures.
package webhooks
