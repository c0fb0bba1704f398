package subjects

import (
	"bytes"
	"fmt"

	json "github.com/goccy/go-json"
)

// formatVersion is written into every message and stream.
const formatVersion = 1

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
