// Command dist builds the release archives and their checksums. Run it from the repository's root:
//
//	go run ./internal/lab/dist -version 0.1.0 [-targets linux/amd64,darwin/arm64] [-out dist]
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const mainPackage = "github.com/sluice-llm/sluice/cmd/sluice"

var (
	allTargets = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}
	// A version goes into file names and the linker's flags.
	plainVersion = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.+-]*$`)
)

// release is one version's archives.
type release struct {
	version, out string
	targets      []string
	// program is the package to build, and documents are the files that go beside it.
	program   string
	documents []string
}

func main() {
	r := release{program: mainPackage}
	flag.StringVar(&r.version, "version", "", "what `sluice --version` prints")
	flag.StringVar(&r.out, "out", "dist", "the folder for the archives")
	targets := flag.String("targets", strings.Join(allTargets, ","), "the systems to build for")
	flag.Parse()
	r.targets = strings.Split(*targets, ",")
	licenses, _ := filepath.Glob("LICENSE*") // Only a malformed pattern fails.
	r.documents = append(licenses, "README.md")
	if err := r.write(); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func (r release) check() error {
	if !plainVersion.MatchString(r.version) {
		return errors.New("-version is needed, like 0.1.0")
	}
	for _, target := range r.targets {
		if !slices.Contains(allTargets, target) {
			return fmt.Errorf("unknown target %q: choose from %s", target, strings.Join(allTargets, ", "))
		}
	}
	return nil
}

func (r release) write() error {
	if err := r.check(); err != nil {
		return err
	}
	var documents []member
	for _, path := range r.documents {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		documents = append(documents, member{filepath.Base(path), 0o644, content})
	}
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	var checksums []byte
	for _, target := range r.targets {
		name, archive, err := r.archive(target, documents)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		path := filepath.Join(r.out, name)
		if err := os.WriteFile(path, archive, 0o644); err != nil {
			return err
		}
		fmt.Println(path)
		checksums = fmt.Appendf(checksums, "%x  %s\n", sha256.Sum256(archive), name)
	}
	return os.WriteFile(filepath.Join(r.out, "SHA256SUMS"), checksums, 0o644)
}

func (r release) archive(target string, documents []member) (name string, archive []byte, err error) {
	system, architecture, _ := strings.Cut(target, "/")
	program, extension, pack := "sluice", ".tar.gz", packTar
	if system == "windows" {
		program, extension, pack = "sluice.exe", ".zip", packZip
	}
	binary, err := r.build(system, architecture)
	if err != nil {
		return "", nil, err
	}
	archive, err = pack(append([]member{{program, 0o755, binary}}, documents...))
	return fmt.Sprintf("sluice_%s_%s_%s%s", r.version, system, architecture, extension), archive, err
}

func (r release) build(system, architecture string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "sluice-dist-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "sluice")
	build := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w -X main.version="+r.version, "-o", path, r.program)
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture)
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("go build: %w\n%s", err, output)
	}
	return os.ReadFile(path)
}
