package main

import (
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const (
	module = "github.com/sluice-llm/sluice/"
	lab    = "internal/lab"
)

// layers lists the packages of each folder, from the highest layer to the lowest. A package may import
// those in lower layers of its folder, and none in its own. A name also stands for the packages below it.
var layers = map[string][][]string{
	"": {
		{"cmd/sluice"},
		{"edge", "workers", "persistence", "internal/backup", "internal/cli", "internal/litellm", "internal/simulator"},
		{"internal/reload"},
		{"internal/role", "internal/client", "internal/embedded"},
		{"internal/jobs", "internal/tracing"},
		{"internal/budget"},
		{"internal/lifecycle", "internal/limits", "internal/metrics", "internal/pool", "internal/pricesheet", "internal/provider"},
		{"subjects"},
		{"internal/api", "internal/async", "internal/config", "internal/memory", "internal/socket"},
		{"internal/prices"},
	},
	"edge/internal/": {
		{"admin", "batches", "calls", "console", "kept"},
		{"access", "cluster", "relay", "waiters"},
		{"batchfile", "held", "web"},
		{"hangup"},
	},
	"workers/internal/": {
		{"dispatch", "keeper"},
		{"call"},
		{"limiter", "health", "routing", "tenants"},
		{"fair", "quota", "cluster"},
	},
	"subjects/internal/": {
		{"backup"},
		{"blob", "consumer"},
		{"store"},
		{"conn"},
		{"format"},
	},
}

// only narrows what a package may import from the lower layers of its folder.
var only = map[string][]string{
	"workers/internal/keeper": {"routing", "cluster", "fair"},
}

func TestImportsPointOneWay(t *testing.T) {
	imports := list(t, "Imports", "../../...")
	maps.DeleteFunc(imports, func(pkg string, _ []string) bool {
		return within(pkg, lab) || within(pkg, "docs") || within(pkg, "charts")
	})
	if !slices.Contains(imports["cmd/sluice"], module+"edge") {
		t.Fatalf("the list of %d packages lacks cmd/sluice or its imports", len(imports))
	}
	for _, pkg := range slices.Sorted(maps.Keys(imports)) {
		for _, fault := range importFaults(pkg, imports[pkg]) {
			t.Error(fault)
		}
	}
}

func TestOnlyPersistenceHasDatabaseCode(t *testing.T) {
	dependencies := list(t, "Deps", module+"edge", module+"workers", module+"persistence")
	for role, want := range map[string]bool{"edge": false, "workers": false, "persistence": true} {
		if got := slices.Contains(dependencies[role], "github.com/uptrace/bun"); got != want {
			t.Errorf("%s depends on bun: %t, want %t", role, got, want)
		}
	}
}

func TestAWrongImportIsNamed(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"cmd/sluice", "internal/lab/testbed", "does not ship"},
		{"edge/internal/held", "edge", "its parent"},
		{"subjects/internal/store", "subjects", "its parent"},
		{"workers/internal/keeper/batches", "workers/internal/keeper", "its parent"},
		{"edge/internal/held", "workers", "not in a lower layer"},
		{"edge/internal/calls", "edge/internal/kept", "not in a lower layer"},
		{"workers", "persistence", "not in a lower layer"},
		{"subjects/internal/store", "internal/jobs", "not in a lower layer"},
		{"workers/internal/call", "workers/internal/dispatch", "not in a lower layer"},
		{"workers/internal/limiter", "workers/internal/health", "not in a lower layer"},
		{"workers/internal/keeper/batches", "workers/internal/call", "may import only"},
		{"workers/internal/unlisted", "subjects", "add it to layers"},
		{"internal/unlisted", "subjects", "add it to layers"},

		{"workers", "workers/internal/dispatch", ""},
		{"workers/internal/dispatch", "workers/internal/fair", ""},
		{"workers/internal/keeper", "workers/internal/keeper/batches", ""},
		{"workers/internal/keeper/batches", "workers/internal/cluster", ""},
	} {
		got := strings.Join(importFaults(c.from, []string{module + c.to}), "\n")
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s imports %s: got %q, want %q", c.from, c.to, got, c.want)
		}
	}
}

// importFaults lists the rules that a shipped package breaks.
func importFaults(pkg string, imports []string) (faults []string) {
	for folder := range layers {
		if name, _ := place(folder, pkg); name == "" && strings.HasPrefix(pkg, folder) {
			faults = append(faults, fmt.Sprintf("%s is in no layer: add it to layers[%q] in cmd/sluice/imports_test.go, "+
				"above what it imports and below what imports it, or move it to %s if it does not ship", pkg, folder, lab))
		}
	}
	for _, path := range imports {
		imported, ours := strings.CutPrefix(path, module)
		if !ours {
			continue
		}
		if reason := whyBarred(pkg, imported); reason != "" {
			faults = append(faults, fmt.Sprintf("%s imports %s, %s", pkg, imported, reason))
		}
	}
	return faults
}

func whyBarred(pkg, imported string) string {
	if within(imported, lab) {
		return "which does not ship"
	}
	if within(pkg, imported) {
		return "its parent: take what it needs as a small interface"
	}
	for folder := range layers {
		from, fromDepth := place(folder, pkg)
		to, toDepth := place(folder, imported)
		if from == "" || to == "" || from == to {
			continue
		}
		if toDepth <= fromDepth {
			return "which is not in a lower layer: take what it needs as a small interface, or move that down"
		}
		if allowed := only[folder+from]; allowed != nil && !slices.Contains(allowed, to) {
			return fmt.Sprintf("but in %s it may import only %v", folder, allowed)
		}
	}
	return ""
}

// place finds a package in a folder's layers. The name is empty if it is not there.
func place(folder, pkg string) (name string, depth int) {
	for depth, names := range layers[folder] {
		for _, name := range names {
			if within(pkg, folder+name) {
				return name, depth
			}
		}
	}
	return "", 0
}

func within(pkg, folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") }

// list gives a field of `go list` for each package, by its path in the module.
func list(t *testing.T, field string, patterns ...string) map[string][]string {
	format := `-f={{.ImportPath}} {{join .` + field + ` " "}}`
	command := exec.Command("go", append([]string{"list", format}, patterns...)...)
	command.Stderr = t.Output()
	output, err := command.Output()
	if err != nil {
		t.Fatalf("list the packages: %v", err)
	}
	found := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		paths := strings.Fields(line)
		found[strings.TrimPrefix(paths[0], module)] = paths[1:]
	}
	return found
}
