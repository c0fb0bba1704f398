// Package tier tests the batch tier on the built binary.
package tier
