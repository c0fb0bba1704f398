// Package usage tests keys, plans, the ledger, metrics and traces on the built binary.
package usage
