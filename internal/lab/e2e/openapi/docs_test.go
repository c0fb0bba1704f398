package openapi

import (
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

var repository = os.DirFS("../../../..")

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := fs.ReadFile(repository, path)
	testbed.Check(t, "read "+path, err)
	return string(text)
}

// codeInSource finds the ways in which a code is spelt: code("x", …), CodeX = "x", Code: "x",
// Code{Name: "x"} and a batch file's c.refuse("x", …).
var codeInSource = regexp.MustCompile(`(?:\bcode\(|\bCode\w* += |\bCode: +|\bCode\{Name: |\bc\.refuse\()"([a-z_]+)"`)

func TestErrorsPageHasEveryCodeAndNoOther(t *testing.T) {
	t.Parallel()
	inSource := map[string]string{}
	for _, folder := range []string{"edge", "workers", "subjects", "persistence", "internal/api", "internal/jobs", "internal/lifecycle", "internal/provider"} {
		testbed.Check(t, "walk "+folder, fs.WalkDir(repository, folder, func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				for _, match := range codeInSource.FindAllStringSubmatch(read(t, path), -1) {
					inSource[match[1]] = path
				}
			}
			return err
		}))
	}

	listed := map[string]bool{}
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z_]+)` \\| ([^|]+) \\|").FindAllStringSubmatch(read(t, "docs/errors.md"), -1) {
		name, status := row[1], row[2]
		listed[name] = true
		if inSource[name] == "" {
			t.Errorf("docs/errors.md has %s, which the source does not", name)
		}
		if code, own := api.CodeNamed(name); own && status != strconv.Itoa(code.Status) {
			t.Errorf("docs/errors.md gives %s the status %s, not %d", name, status, code.Status)
		}
	}
	for name, path := range inSource {
		if !listed[name] {
			t.Errorf("docs/errors.md lacks %s, of %s", name, path)
		}
	}
}
