// Package docs tests the manual against the built binary.
package docs

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/need"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const readme = "../README.md"

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	testbed.Check(t, "read", err)
	return string(text)
}

func pages() []string {
	paths, _ := filepath.Glob("*.md")
	guides, _ := filepath.Glob("guides/*.md")
	return slices.Concat(paths, guides, []string{readme})
}

// blocks returns a page's code in one language, with continued lines joined.
func blocks(t *testing.T, page, language string) (found []string) {
	for _, match := range regexp.MustCompile("(?ms)^ *```"+language+"\n(.*?)^ *```").FindAllStringSubmatch(read(t, page), -1) {
		found = append(found, strings.ReplaceAll(match[1], "\\\n", " "))
	}
	return found
}

func sluice(t *testing.T, args ...string) (string, error) {
	cmd := exec.Command(testbed.Binary(t), args...)
	cmd.Env = testbed.Environ()
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func TestEveryConfigurationIsValid(t *testing.T) {
	t.Parallel()
	checked := 0
	for _, page := range slices.DeleteFunc(pages(), func(page string) bool { return page == "kubernetes.md" }) { // those are Helm values
		for _, config := range blocks(t, page, "yaml") {
			if !regexp.MustCompile(`(?m)^providers:`).MatchString(config) {
				config += testbed.OneProvider("http://127.0.0.1:8000", "")
			}
			path := filepath.Join(t.TempDir(), "sluice.yaml")
			testbed.Check(t, "write", os.WriteFile(path, []byte(config), 0o600))
			if output, err := sluice(t, "check", "--config", path); err != nil {
				t.Errorf("%s: %s\n%s", page, output, config)
			}
			checked++
		}
	}
	if checked == 0 {
		t.Error("no configuration was found")
	}
}

var (
	sluiceCommand = regexp.MustCompile(`(?m)(?:^|[ (])(?:bin/|\./)?sluice((?: [a-z]+)+)([^|#>)\n]*)`)
	flagName      = regexp.MustCompile(` (--?[a-z][a-z-]*)`)
	makeCommand   = regexp.MustCompile("(?m)(?:^|`)make ([a-z]+)")
)

func TestEveryCommandExistsWithItsFlags(t *testing.T) {
	t.Parallel()
	makefile, checked := read(t, "../Makefile"), 0
	for _, page := range pages() {
		for _, match := range makeCommand.FindAllStringSubmatch(read(t, page), -1) {
			if !strings.Contains(makefile, "\n"+match[1]+":") {
				t.Errorf("%s: there is no make %s", page, match[1])
			}
		}
		for _, line := range strings.Split(strings.Join(blocks(t, page, "sh"), ""), "\n") {
			match := sluiceCommand.FindStringSubmatch(line)
			if match == nil || strings.HasPrefix(line, "helm") || strings.HasPrefix(line, "kubectl") {
				continue
			}
			words := strings.Fields(match[1])
			help, err := sluice(t, append(words, "--help")...)
			if checked++; err != nil || !strings.Contains(help, "\n  sluice "+words[0]) {
				t.Errorf("%s: %s: %s", page, line, help)
			}
			for _, flag := range flagName.FindAllStringSubmatch(match[2], -1) {
				if !regexp.MustCompile(`(?m)^ +(-\w, )?` + flag[1] + `[ ,]`).MatchString(help) {
					t.Errorf("%s: %s: there is no flag %s", page, line, flag[1])
				}
			}
		}
	}
	if checked == 0 {
		t.Error("no command was found")
	}
}

func TestEveryLinkAndPathLeadsSomewhere(t *testing.T) {
	t.Parallel()
	link, source := regexp.MustCompile(`\]\(([^):#]+)(?:#[^)]*)?\)`), regexp.MustCompile("`((?:cmd|edge|workers|subjects|persistence|internal|charts)/[a-z_/.]+)`")
	for _, page := range pages() {
		for from, pattern := range map[string]*regexp.Regexp{filepath.Dir(page) + "/": link, "..": source} {
			for _, match := range pattern.FindAllStringSubmatch(read(t, page), -1) {
				if _, err := os.Stat(filepath.Join(from, match[1])); err != nil {
					t.Errorf("%s: %v", page, err)
				}
			}
		}
	}
}

// anchors returns the names by which links reach a page's headings.
func anchors(t *testing.T, page string) (names []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(read(t, page), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}

func TestEveryLinkToASectionFindsItsHeading(t *testing.T) {
	t.Parallel()
	link := regexp.MustCompile(`\]\(([^):#]*)#([^)]+)\)`)
	for _, page := range pages() {
		for _, match := range link.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if !slices.Contains(anchors(t, target), match[2]) {
				t.Errorf("%s: %s has no heading for #%s", page, target, match[2])
			}
		}
	}
}

func TestTheQuickStartWorksAsWritten(t *testing.T) {
	t.Parallel()
	need.Program(t, "curl", "curl")
	address, dir := testbed.FreeAddress(t), t.TempDir()
	testbed.Start(t, nil, testbed.Binary(t), "serve", "--listen", address, "--data-dir", dir).WaitReady("http://" + address + "/readyz")
	testbed.Check(t, "write", os.WriteFile(filepath.Join(dir, "prompts.jsonl"), []byte(blocks(t, "batches.md", "jsonl")[0]), 0o600))

	script := slices.DeleteFunc(blocks(t, readme, "sh"), func(block string) bool { return !strings.HasPrefix(block, "curl") })
	script = append(script, `sluice() { "$BINARY" "$@"; }`, blocks(t, "batches.md", "sh")[0], "cat prompts.results.jsonl")
	shell := exec.Command(need.Program(t, "sh", "a POSIX shell"), "-ec", strings.ReplaceAll(strings.Join(script, "\n"), "127.0.0.1:8080", address))
	shell.Dir, shell.Env = dir, append(testbed.Environ(), "BINARY="+testbed.Binary(t), "SLUICE_URL=http://"+address)
	output, err := shell.CombinedOutput()
	for prompt, times := range map[string]int{"Hello": 2, "Later": 1, "Again": 1} {
		if err != nil || bytes.Count(output, []byte(`You said: \"`+prompt)) != times {
			t.Fatalf("want %d answers to %s: %v\n%s", times, prompt, err, output)
		}
	}
}
