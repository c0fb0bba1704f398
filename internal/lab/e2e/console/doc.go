// Package console tests the operator's page in headless Chromium, against the built binary.
package console
