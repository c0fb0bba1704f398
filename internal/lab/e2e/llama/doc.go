// Package llama tests the built binary between the official SDKs, for Go and Python, and llama.cpp's server.
package llama
