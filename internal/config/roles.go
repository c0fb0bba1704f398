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
		name = strings.TrimSpace(name)
		switch name {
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

// Names lists the roles as ParseRoles reads them.
func (r Roles) Names() []string {
	var names []string
	if r.Edge {
		names = append(names, "edge")
	}
	if r.Worker {
		names = append(names, "worker")
	}
	if r.Recorder {
		names = append(names, "recorder")
	}
	return names
}

// Roles are the parts of Sluice that one process runs.
type Roles struct {
	Edge, Worker, Recorder bool
}
