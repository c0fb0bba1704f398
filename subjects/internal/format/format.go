// Package format encodes every message: one line of JSON that starts with the format version, then the
// body's own bytes.
package format

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	json "github.com/goccy/go-json"
)

var (
	// ErrNewerFormat means that a later release wrote the data.
	ErrNewerFormat = errors.New("written in a newer format than this release reads")
	// ErrMalformed means that no release can read the data.
	ErrMalformed = errors.New("malformed message")
)

// Version is written into every message and stream.
const Version = 1

var versionField = fmt.Appendf(nil, `{"v":%d`, Version)

var heads = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Encode writes a struct as one line of JSON that starts with the format version, then the body.
func Encode(head any, body []byte) []byte {
	line := heads.Get().(*bytes.Buffer)
	defer heads.Put(line)
	line.Reset()
	EncodeTo(line, head, nil)
	if len(body) == 0 {
		return bytes.Clone(line.Bytes())
	}
	return bytes.Join([][]byte{line.Bytes(), body}, []byte{'\n'})
}

// EncodeTo is Encode into a buffer.
func EncodeTo(data *bytes.Buffer, head any, body []byte) {
	data.Write(versionField)
	fields := data.Len()
	encoder := json.NewEncoder(data)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(head); err != nil {
		panic(fmt.Sprintf("encode %T: %v", head, err)) // only a programming mistake gets here
	}
	// Join the two JSON objects: the head's opening brace becomes a comma after the version.
	data.Bytes()[fields] = ','
	if data.Len()-fields == len("{}\n") {
		data.Truncate(fields)
		data.WriteString("}\n")
	}
	data.Write(body)
	if len(body) == 0 {
		data.Truncate(data.Len() - 1)
	}
}

// Decode reads what Encode wrote, and returns the body.
func Decode(data []byte, head any) ([]byte, error) {
	line, body, _ := bytes.Cut(data, []byte{'\n'})
	if err := checkVersion(line); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(line, head); err != nil {
		return nil, fmt.Errorf("%w: not a %T", ErrMalformed, head)
	}
	return body, nil
}

func checkVersion(line []byte) error {
	if rest, ok := bytes.CutPrefix(line, versionField); ok && len(rest) > 0 && (rest[0] == ',' || rest[0] == '}') {
		return nil
	}
	var stamp struct {
		Version int `json:"v"`
	}
	if err := json.Unmarshal(line, &stamp); err != nil || stamp.Version < 1 {
		return fmt.Errorf("%w: no format version", ErrMalformed)
	}
	if stamp.Version > Version {
		return fmt.Errorf("%w: version %d", ErrNewerFormat, stamp.Version)
	}
	return nil
}
