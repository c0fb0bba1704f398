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
	"regexp"

	"github.com/sluice-llm/sluice/internal/client"
	"github.com/sluice-llm/sluice/internal/provider/wire"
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

var anthropicList = regexp.MustCompile(`^\s*\{\s*"requests"\s*:`)

// endpoint is the url of the first line that is not blank.
func (f *batchFile) endpoint() (string, error) {
	text := bufio.NewReader(decodeText(f.content()))
	if start, _ := text.Peek(256); anthropicList.Match(start) { // an error comes again at the next read
		return string(wire.Messages), nil
	}
	lines := bufio.NewScanner(text)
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
		URL    string          `json:"url"`
		Params json.RawMessage `json:"params"`
	}
	if broken, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(line, &request)); ok {
		return "", fmt.Errorf("each line must be one whole JSON object: %w", broken)
	}
	if request.URL == "" && request.Params != nil { // Anthropic's form
		return string(wire.Messages), nil
	} else if request.URL == "" {
		return "", errors.New(`the line needs a "url", such as "/v1/chat/completions"`)
	}
	return request.URL, nil
}
