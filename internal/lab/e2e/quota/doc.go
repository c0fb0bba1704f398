// Package quota tests limits, retries and whose turn it is on the built binary.
package quota
