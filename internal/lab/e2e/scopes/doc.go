// Package scopes tests, on the built binary, that keys and plans reach only their models, and that keys expire.
package scopes
