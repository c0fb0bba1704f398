package embedded

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"time"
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

func TestAWriteThatTheServerNeverReadsFails(t *testing.T) {
	for _, why := range []string{"the client closes", "the server closes", "time runs out"} {
		t.Run(why, func(t *testing.T) {
			client, server := net.Pipe()
			pipe, failed := newGatheringPipe(client), make(chan error)
			if why == "time runs out" {
				pipe.sendWait = time.Millisecond
			}
			if _, err := pipe.Write(make([]byte, maxGathered)); err != nil {
				t.Fatalf("a write that fits the buffer: %v", err)
			}
			go func() {
				_, err := pipe.Write(make([]byte, maxGathered+1))
				failed <- err
			}()
			switch why {
			case "the client closes":
				_ = pipe.Close()
			case "the server closes":
				_ = server.Close()
			}
			if <-failed == nil {
				t.Error("the write succeeded")
			}
		})
	}
}
