// Package pools tests pools on the built binary.
package pools
