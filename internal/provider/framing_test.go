package provider

import (
	"encoding/binary"
	"hash/crc32"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/wiretest"
	"github.com/sluice-llm/sluice/internal/provider/wire/sse"
)

// The first frame's prelude is made right, or hardly any input would get past it.
func FuzzFramesReadTheSameInAnyPieces(f *testing.F) {
	f.Add([]byte(wiretest.Frames(claudeEvents...)), uint8(0))
	f.Add([]byte(wiretest.Frame(`{"Message":"No"}`, ":message-type", "exception", ":exception-type", "x")), uint8(6))
	f.Add([]byte("\x00\x00\x00\x14\x00\x00\x00\x04....\x01a\x63b...."), uint8(3)) // a header of an unknown type
	f.Add([]byte("\x00\x00\x00\x10\xff\x00\x00\x00........"), uint8(3))           // headers that are longer than the frame
	f.Fuzz(func(t *testing.T, stream []byte, size uint8) {
		if len(stream) >= preludeSize {
			stream = append(binary.BigEndian.AppendUint32(stream[:8:8], crc32.ChecksumIEEE(stream[:8])), stream[preludeSize:]...)
		}
		read := func(pieceSize int) (events []byte, err error) {
			frames := awsFrames{limit: 1 << 16}
			emit := func(event sse.Event) error {
				events = event.Append(events)
				return nil
			}
			for at := 0; at < len(stream) && err == nil; at += pieceSize {
				err = frames.Feed(stream[at:min(at+pieceSize, len(stream))], emit)
			}
			return events, err
		}
		whole, wholeErr := read(len(stream))
		inPieces, piecesErr := read(int(size) + 1)
		if string(whole) != string(inPieces) || (wholeErr == nil) != (piecesErr == nil) {
			t.Errorf("whole: %q, %v; in pieces: %q, %v", whole, wholeErr, inPieces, piecesErr)
		}
	})
}
