// Package reload changes the configuration of running processes, by SIGHUP and with --watch.
package reload
