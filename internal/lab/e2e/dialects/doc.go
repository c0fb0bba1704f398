// Package dialects tests how the built binary serves each client from a provider of each dialect.
package dialects
