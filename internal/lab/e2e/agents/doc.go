// Package agents runs the real Claude Code and Codex against the built binary. "make agents" installs and isolates them.
package agents
