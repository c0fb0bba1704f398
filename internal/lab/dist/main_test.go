package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/need"
)

func TestArchiveUnpacksToAProgramThatKnowsItsVersion(t *testing.T) {
	tar := need.Program(t, "tar", "tar")
	r := release{
		version: "1.2.3-rc.1", out: t.TempDir(), targets: []string{runtime.GOOS + "/" + runtime.GOARCH},
		program: "./testdata/version", documents: []string{"main.go"},
	}
	testbed.Check(t, "write", r.write())
	name := fmt.Sprintf("sluice_1.2.3-rc.1_%s_%s.tar.gz", runtime.GOOS, runtime.GOARCH)
	archive, err := os.ReadFile(filepath.Join(r.out, name))
	testbed.Check(t, "read the archive", err)

	dir := t.TempDir()
	testbed.Check(t, "unpack", exec.Command(tar, "-xzf", filepath.Join(r.out, name), "-C", dir).Run())
	if got, err := exec.Command(filepath.Join(dir, "sluice")).CombinedOutput(); string(got) != "1.2.3-rc.1\n" {
		t.Errorf("the program printed %q, %v", got, err)
	}
	_, err = os.Stat(filepath.Join(dir, "main.go"))
	testbed.Check(t, "find the document", err)

	// The checksum of a second build must fit the first one's archive.
	testbed.Check(t, "write again", r.write())
	checksums, _ := os.ReadFile(filepath.Join(r.out, "SHA256SUMS"))
	if want := fmt.Sprintf("%x  %s\n", sha256.Sum256(archive), name); string(checksums) != want {
		t.Errorf("checksums are %q, want %q", checksums, want)
	}
}

func TestZipHoldsItsMembers(t *testing.T) {
	packed, err := packZip([]member{{"sluice.exe", 0o755, []byte("program")}})
	testbed.Check(t, "pack", err)
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	testbed.Check(t, "open", err)
	if got, err := fs.ReadFile(archive, "sluice.exe"); string(got) != "program" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestMistakesAreRefusedBeforeAnyBuild(t *testing.T) {
	for want, r := range map[string]release{
		"-version":      {version: "1.0 -X other=1", targets: allTargets},
		`"plan9/amd64"`: {version: "1.0", targets: []string{"linux/amd64", "plan9/amd64"}},
		"NOTICE":        {version: "1.0", targets: allTargets, documents: []string{"NOTICE"}},
	} {
		if err := r.write(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that names %s", err, want)
		}
	}
}
