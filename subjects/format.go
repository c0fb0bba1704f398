package subjects

import (
	"bytes"
	"errors"
	"fmt"

	json "github.com/goccy/go-json"
)

// formatVersion is written into every message and stream.
const formatVersion = 1

var (
	// ErrNewerFormat means that a later release wrote the data. It must be left alone.
	ErrNewerFormat = errors.New("written in a newer format than this release reads")
	// ErrMalformed means that a message cannot be read by any release.
	ErrMalformed = errors.New("malformed message")
	// ErrNotFound means that the stream's leader has no such message.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that another writer came first.
	ErrConflict = errors.New("another writer came first")
	// ErrFull means that a stream or the server's storage is at its limit.
	ErrFull = errors.New("storage is full")
	// ErrUnavailable means that NATS did not answer in time. A write may still have been stored.
	ErrUnavailable = errors.New("NATS is unavailable")
)

var versionField = fmt.Appendf(nil, `{"v":%d`, formatVersion)

// encode writes a struct as one line of JSON that starts with the format version, then the body.
func encode(head any, body []byte) []byte {
	const usualHead = 512
	data := bytes.NewBuffer(make([]byte, 0, usualHead+len(body)))
	encodeTo(data, head, body)
	return data.Bytes()
}

func encodeTo(data *bytes.Buffer, head any, body []byte) {
	data.Write(versionField)
	fields := data.Len()
	encoder := json.NewEncoder(data)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(head); err != nil {
		panic(fmt.Sprintf("encode %T: %v", head, err)) // only a programming mistake gets here
	}
	// The head's fields continue the version's object.
	if data.Bytes()[fields] = ','; data.Len()-fields == len("{}\n") {
		data.Truncate(fields)
		data.WriteString("}\n")
	}
	if data.Write(body); len(body) == 0 {
		data.Truncate(data.Len() - 1)
	}
}

// decode reads what encode wrote, and returns the body.
func decode(data []byte, head any) ([]byte, error) {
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
	if stamp.Version > formatVersion {
		return fmt.Errorf("%w: version %d", ErrNewerFormat, stamp.Version)
	}
	return nil
}
