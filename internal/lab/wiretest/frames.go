package wiretest

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
)

// Frame is one frame of AWS's event stream, with text headers given as name, value. It uses none of AWS's code.
func Frame(payload string, headers ...string) string {
	const textType, overhead = 7, 16
	var head []byte
	for i := 0; i < len(headers); i += 2 {
		head = append(append(head, byte(len(headers[i]))), headers[i]...)
		head = binary.BigEndian.AppendUint16(append(head, textType), uint16(len(headers[i+1])))
		head = append(head, headers[i+1]...)
	}
	frame := binary.BigEndian.AppendUint32(nil, uint32(overhead+len(head)+len(payload)))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(head)))
	frame = binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame))
	frame = append(append(frame, head...), payload...)
	return string(binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame)))
}

// Frames wraps Anthropic's events as Bedrock's invoke route does.
func Frames(events ...string) (stream string) {
	for _, event := range events {
		stream += Frame(`{"bytes":"`+base64.StdEncoding.EncodeToString([]byte(event))+`","p":"abcdef"}`,
			":event-type", "chunk", ":content-type", "application/json", ":message-type", "event")
	}
	return stream
}
