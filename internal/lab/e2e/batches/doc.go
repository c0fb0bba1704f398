// Package batches tests files and batches on the built binary.
package batches
