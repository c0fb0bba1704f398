package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/sluice-llm/sluice/"

func TestRolesMeetOnlyInSubjects(t *testing.T) {
	for from, barred := range map[string][]string{
		"edge":        {module + "workers", module + "persistence", "github.com/uptrace/bun"},
		"workers":     {module + "edge", module + "persistence", "github.com/uptrace/bun"},
		"persistence": {module + "edge", module + "workers"},
		"subjects":    {module + "edge", module + "workers", module + "persistence"},
		"cmd/sluice":  {module + "internal/lab/testbed"},
	} {
		listed, err := exec.Command("go", "list", "-deps", module+from).Output()
		imports := strings.Fields(string(listed))
		if err != nil || !slices.Contains(imports, module+"subjects") {
			t.Fatalf("list the imports of %s: %v", from, err)
		}
		for _, path := range barred {
			if slices.Contains(imports, path) {
				t.Errorf("%s imports %s", from, path)
			}
		}
	}
}
