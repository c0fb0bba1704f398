// Package providers tests how the built binary treats providers: routes, streams, fallback and outages.
package providers
