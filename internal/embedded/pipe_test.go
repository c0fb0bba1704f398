package embedded

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"testing"
)

func TestAPipeDeliversAllWritesInOrderBeforeItCloses(t *testing.T) {
	client, server := net.Pipe()
	received := make(chan []byte)
	go func() {
		all, _ := io.ReadAll(server)
		received <- all
	}()
	pipe, random := newGatheringPipe(client), rand.New(rand.NewPCG(1, 2))
	var sent []byte
	for n := range 500 {
		data := bytes.Repeat([]byte{byte(n)}, 1+random.IntN(1<<random.IntN(19)))
		sent = append(sent, data...)
		if written, err := pipe.Write(data); err != nil || written != len(data) {
			t.Fatalf("wrote %d of %d bytes: %v", written, len(data), err)
		}
		clear(data) // the client uses its buffer again
	}
	if err := pipe.Close(); err != nil {
		t.Fatal(err)
	}
	if got := <-received; !bytes.Equal(got, sent) {
		t.Errorf("the server read %d bytes that are not the %d sent", len(got), len(sent))
	}
	if _, err := pipe.Write([]byte("late")); err == nil {
		t.Error("a write after Close succeeded")
	}
}

func TestAWriteThatWaitsForRoomFailsWhenEitherEndCloses(t *testing.T) {
	for _, end := range []string{"client", "server"} {
		client, server := net.Pipe()
		pipe, failed := newGatheringPipe(client), make(chan error)
		if _, err := pipe.Write(make([]byte, maxGathered)); err != nil {
			t.Fatalf("a write that fits the buffer: %v", err)
		}
		go func() {
			_, err := pipe.Write(make([]byte, maxGathered+1))
			failed <- err
		}()
		_ = map[string]net.Conn{"client": pipe, "server": server}[end].Close()
		if <-failed == nil {
			t.Errorf("the %s closed with nothing read, and the write succeeded", end)
		}
	}
}
