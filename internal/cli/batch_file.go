package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/sluice-llm/sluice/internal/client"
)

// maxFirstLine keeps a file that has no line breaks from being read into memory whole.
const maxFirstLine = 256 << 20

// batchFile is an open input file. Only its first line is checked here; the edge checks the rest.
type batchFile struct {
	*os.File
	size int64
}

func openBatchFile(path string) (*batchFile, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s must be a regular file, not a folder or a pipe", path)
	}
	file, err := os.Open(path)
	return &batchFile{File: file, size: info.Size()}, err
}

func (f *batchFile) content() io.Reader { return io.NewSectionReader(f, 0, f.size) }

// fingerprint identifies the batch, so that a later run can find it. The priority is left out, so that running
// again with another priority does not pay for every line twice.
func (f *batchFile) fingerprint(labels client.Labels) (string, error) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q\n", labels.Tenant, labels.Feature)
	_, err := io.Copy(hash, f.content())
	return hex.EncodeToString(hash.Sum(nil)), err
}

// endpoint is the url of the first line that is not blank.
func (f *batchFile) endpoint() (string, error) {
	lines := bufio.NewScanner(decodeText(f.content()))
	lines.Buffer(nil, maxFirstLine)
	for number := 1; lines.Scan(); number++ {
		if line := bytes.TrimSpace(lines.Bytes()); len(line) > 0 {
			url, err := lineURL(line)
			if err != nil {
				return "", fmt.Errorf("%s:%d: %w", f.Name(), number, err)
			}
			return url, nil
		}
	}
	return "", fmt.Errorf("%s: %w", f.Name(), cmp.Or(lines.Err(), errors.New("the file has no requests")))
}

func lineURL(line []byte) (string, error) {
	if line[0] == '[' {
		return "", errors.New("this is a JSON array, but a batch has one JSON object on each line; jq -c '.[]' converts it")
	}
	var request struct {
		URL string `json:"url"`
	}
	if broken, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(line, &request)); ok {
		return "", fmt.Errorf("each line must be one whole JSON object: %w", broken)
	}
	if request.URL == "" {
		return "", errors.New(`the line needs a "url", such as "/v1/chat/completions"`)
	}
	return request.URL, nil
}
