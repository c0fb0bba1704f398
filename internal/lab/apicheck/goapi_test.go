package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

var releasedFiles = map[string]string{
	"go.mod":           "module example.test/m\ngo 1.26\n",
	"workers/w.go":     "package workers\nfunc Start(count int) {}\nconst Limit = 1\n",
	"persistence/p.go": "package persistence\ntype Row struct{ Cost int }\n",
	"subjects/s.go":    "package subjects\ntype Pulse struct{ At int }\nfunc Last() *Pulse { return nil }\n",
	"edge/e.go": `package edge
import "example.test/m/internal/role"
import "example.test/m/subjects"
type Edge struct{ role.Env }
func New(role.Env) *Edge { return nil }
func Seen() []subjects.Pulse { return nil }
`,
	"internal/role/r.go": `package role
type Env struct{ Jobs *Desk }
type Desk struct{ Size int }
func (*Desk) Admit(id string) {}
type Unreachable struct{}
`,
}

// writeTree writes the released files, with each pair's first text replaced by its second.
func writeTree(t *testing.T, replacements ...string) string {
	files, dir := fstest.MapFS{}, t.TempDir()
	for name, text := range releasedFiles {
		files[name] = &fstest.MapFile{Data: []byte(strings.NewReplacer(replacements...).Replace(text))}
	}
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestIncompatibleGoChangesAreNamed(t *testing.T) {
	t.Parallel()
	breaks, err := goBreaks(writeTree(t), writeTree(t,
		"func Start", "func Begin",
		"Limit = 1", "Limit = 2",
		"Cost int", "Cost float64",
		"New(role.Env)", "New(*role.Env)",
		"Size int", "Length int",
		"Admit(id string)", "Admit(id int)",
		"[]subjects.Pulse", "[]*subjects.Pulse",
	))
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Join(breaks, "\n")
	for _, want := range []string{
		"workers: Start: removed", "workers: Limit: value changed", "persistence: Row.Cost: changed",
		"edge.New: changed", "role.Desk.Size: removed", "role.Desk.Admit: changed", "edge.Seen: changed",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
}

func TestAdditionsAliasesAndInternalRenamesPass(t *testing.T) {
	t.Parallel()
	breaks, err := goBreaks(writeTree(t), writeTree(t,
		"Cost int", "Cost, Tokens int",
		"type Pulse struct", "type Pulse = Heartbeat\ntype Heartbeat struct",
		"Desk", "Service",
		"type Unreachable struct{}", "",
	))
	if err != nil || len(breaks) > 0 {
		t.Errorf("got %q, %v", breaks, err)
	}
}
