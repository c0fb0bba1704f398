package format

import (
	"bytes"
	"fmt"

	json "github.com/goccy/go-json"
)

var secondVersionField = []byte(`{"v":2`)

// EncodeSecondTo writes a head with no body as version 2, for a message that the first release would misread.
func EncodeSecondTo(data *bytes.Buffer, head any) {
	start := data.Len()
	EncodeTo(data, head, nil)
	copy(data.Bytes()[start:], secondVersionField)
}

// DecodeUpToSecond reads one line of a kind of message that has a version 2.
func DecodeUpToSecond(line []byte, head any) error {
	rest, isSecond := bytes.CutPrefix(line, secondVersionField)
	if !isSecond || !bytes.HasPrefix(rest, []byte{','}) {
		_, err := Decode(line, head)
		return err
	}
	if json.Unmarshal(line, head) != nil {
		return fmt.Errorf("%w: not a %T", ErrMalformed, head)
	}
	return nil
}
