package config

import (
	"fmt"
	"strings"
)

// AllRoles is a whole Sluice in one process.
var AllRoles = Roles{Edge: true, Worker: true, Recorder: true}

// ParseRoles reads a comma-separated list such as "edge,worker".
func ParseRoles(list string) (Roles, error) {
	var roles Roles
	for name := range strings.SplitSeq(list, ",") {
		switch name = strings.TrimSpace(name); name {
		case "edge":
			roles.Edge = true
		case "worker":
			roles.Worker = true
		case "recorder":
			roles.Recorder = true
		case "all":
			roles = AllRoles
		default:
			return Roles{}, fmt.Errorf("unknown role %q: choose from edge, worker and recorder", name)
		}
	}
	return roles, nil
}
