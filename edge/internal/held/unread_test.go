package held

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestWhatACallerHasTakenStaysWholeWhileMoreComes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var u unread
	var sent, read, taken []byte
	bundle := make([]byte, 2*maxReused)
	for n := range 5000 {
		if random.IntN(2) == 0 {
			read, taken = append(read, taken...), u.take()
			continue
		}
		part, lent := bytes.Repeat([]byte{byte(n)}, 1+random.IntN(1<<random.IntN(13))), random.IntN(4) > 0
		sent = append(sent, part...)
		if lent {
			part = append(bundle[:0], part...)
		}
		u.add(part, lent)
		clear(bundle)
	}
	read = append(read, taken...)
	if read = append(read, u.take()...); !bytes.Equal(read, sent) {
		t.Errorf("read %d bytes that are not the %d sent", len(read), len(sent))
	}
}
