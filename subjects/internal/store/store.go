// Package store reads and writes JetStream streams and buckets: single messages, scans, compare-and-set
// and watches. It knows none of Sluice's names or message types.
package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	json "github.com/goccy/go-json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects/internal/conn"
)

// Store reads and writes one stream or bucket. Unlike nats.go's own gets, its reads never miss a write
// that was acknowledged: a replicated stream is read from its leader.
type Store struct {
	Conn *conn.Conn
	Name string
	// Direct is set if the stream has one replica, so that the cheaper direct get is never stale.
	Direct bool
}

// Message is one stored message.
type Message struct {
	Subject string    `json:"subject"`
	Seq     uint64    `json:"seq"`
	Data    []byte    `json:"data"`
	Time    time.Time `json:"time"`
}

type getRequest struct {
	Seq     uint64 `json:"seq,omitempty"`
	LastFor string `json:"last_by_subj,omitempty"`
	NextFor string `json:"next_by_subj,omitempty"`
}

// Last returns the newest message that matches the filter.
func (s *Store) Last(ctx context.Context, filter string) (Message, error) {
	return s.get(ctx, getRequest{LastFor: filter})
}

// Next returns the oldest message after a sequence that matches the filter.
func (s *Store) Next(ctx context.Context, filter string, after uint64) (Message, error) {
	return s.get(ctx, getRequest{Seq: after + 1, NextFor: filter})
}

// At returns the message with that sequence.
func (s *Store) At(ctx context.Context, seq uint64) (Message, error) {
	return s.get(ctx, getRequest{Seq: seq})
}

func (s *Store) get(ctx context.Context, request getRequest) (Message, error) {
	var reply struct {
		conn.APIError
		Message Message `json:"message"`
	}
	if !s.Direct {
		err := s.Conn.CallAPI(ctx, "STREAM.MSG.GET."+s.Name, request, &reply)
		return reply.Message, err
	}
	data, err := json.Marshal(request)
	if err != nil {
		return Message{}, err
	}
	var found Message
	msg := &nats.Msg{Subject: jetstream.DefaultAPIPrefix + "DIRECT.GET." + s.Name, Data: data}
	err = s.Conn.Request(ctx, msg, func(reply *nats.Msg) error {
		if status := reply.Header.Get("Status"); status == "404" {
			return conn.ErrNotFound
		} else if status != "" {
			return fmt.Errorf("%w: status %s", conn.ErrUnavailable, status)
		}
		found = Message{Subject: reply.Header.Get(jetstream.SubjectHeader), Data: reply.Data}
		found.Seq, _ = strconv.ParseUint(reply.Header.Get(jetstream.SequenceHeader), 10, 64)
		found.Time, _ = time.Parse(time.RFC3339Nano, reply.Header.Get(jetstream.TimeStampHeaer))
		return nil
	})
	return found, err
}

// Publish stores a message and returns its sequence.
func (s *Store) Publish(ctx context.Context, subject string, data []byte, header nats.Header) (uint64, error) {
	var ack struct {
		conn.APIError
		Seq uint64 `json:"seq"`
	}
	err := s.Conn.Request(ctx, &nats.Msg{Subject: subject, Data: data, Header: header}, conn.ReplyInto(&ack))
	return ack.Seq, err
}

// Swap stores a message only if the subject's newest one has that sequence; zero means that it has none.
// After ErrConflict, read again: the winner may be this same write, whose reply was lost.
func (s *Store) Swap(ctx context.Context, subject string, data []byte, revision uint64) (uint64, error) {
	return s.Publish(ctx, subject, data, Expecting(revision))
}

// Create stores a message unless one matches the filter. It returns the message that is stored, and
// whether that was there earlier. An earlier one may be this same write, if its reply was lost.
func (s *Store) Create(ctx context.Context, subject, filter string, data []byte) (winner Message, earlier bool, err error) {
	header := Expecting(0)
	if filter != subject {
		header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, filter)
	}
	for start := time.Now(); ; {
		seq, err := s.Publish(ctx, subject, data, header)
		if !errors.Is(err, conn.ErrConflict) {
			return Message{Subject: subject, Seq: seq, Data: data}, false, err
		}
		// In a cluster the write that came first may still be on its way, or may yet fail.
		if first, err := s.Last(ctx, filter); !errors.Is(err, conn.ErrNotFound) {
			return first, true, err
		}
		if time.Since(start) > conn.ElectionTimeout || !async.Sleep(ctx, 5*time.Millisecond) {
			return Message{}, false, fmt.Errorf("%w: an earlier write is still not stored", conn.ErrUnavailable)
		}
	}
}

// CreateKey is Create for a bucket's key.
func (s *Store) CreateKey(ctx context.Context, key string, data []byte) (winner Message, earlier bool, err error) {
	return s.Create(ctx, key, key, data)
}

// Expecting is the header that makes a publish a Swap.
func Expecting(revision uint64) nats.Header {
	return nats.Header{jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(revision, 10)}}
}

// RemoveIf deletes a message if it is the one that is meant. A stream that loses its last writes in a power cut uses
// their sequences again, so a sequence that was stored or remembered can name another message by now.
func (s *Store) RemoveIf(ctx context.Context, seq uint64, meant func(Message) bool) error {
	if seq == 0 {
		return nil
	}
	msg, err := s.At(ctx, seq)
	if err != nil || !meant(msg) {
		return IgnoreNotFound(err)
	}
	return s.Remove(ctx, seq)
}

// StoredAt is the test for RemoveIf that knows a message by its time.
func StoredAt(at time.Time) func(Message) bool {
	return func(msg Message) bool { return msg.Time.Equal(at) }
}

// Remove deletes a message that has just been read. One that is gone already is no error.
func (s *Store) Remove(ctx context.Context, seq uint64) error {
	if seq == 0 {
		return nil
	}
	request := struct {
		Seq     uint64 `json:"seq"`
		NoErase bool   `json:"no_erase"`
	}{seq, true}
	return IgnoreNotFound(s.Conn.CallAPI(ctx, "STREAM.MSG.DELETE."+s.Name, request, &conn.APIError{}))
}

// Purge deletes the messages that match the filter and, unless it is zero, come before a sequence.
// Its cost grows with the stream, so a few messages are better removed one by one.
func (s *Store) Purge(ctx context.Context, filter string, before uint64) error {
	request := jetstream.StreamPurgeRequest{Subject: filter, Sequence: before}
	return s.Conn.CallAPI(ctx, "STREAM.PURGE."+s.Name, request, &conn.APIError{})
}

// State is a stream's size and range of sequences, as its leader reports them.
type State struct {
	Messages uint64            `json:"messages"`
	Bytes    uint64            `json:"bytes"`
	FirstSeq uint64            `json:"first_seq"`
	LastSeq  uint64            `json:"last_seq"`
	Subjects map[string]uint64 `json:"subjects"`
	// Now is the server's clock.
	Now time.Time `json:"-"`
}

// Info returns the stream's state, and counts the messages of each subject that matches the filter.
func (s *Store) Info(ctx context.Context, filter string) (State, error) {
	request := struct {
		Filter string `json:"subjects_filter,omitempty"`
		Offset int    `json:"offset,omitempty"`
	}{Filter: filter}
	var reply struct {
		conn.APIError
		State   State                  `json:"state"`
		Cluster *jetstream.ClusterInfo `json:"cluster"`
		Now     time.Time              `json:"ts"`
		Total   int                    `json:"total"`
		Limit   int                    `json:"limit"`
	}
	counts := map[string]uint64{}
	for {
		if err := s.Conn.CallAPI(ctx, "STREAM.INFO."+s.Name, request, &reply); err != nil {
			return State{}, fmt.Errorf("read the state of %s: %w", s.Name, err)
		}
		if reply.Cluster != nil && reply.Cluster.Leader == "" { // a replica without a leader answers too, with stale figures
			return State{}, fmt.Errorf("%w: %s has no leader", conn.ErrUnavailable, s.Name)
		}
		maps.Copy(counts, reply.State.Subjects)
		request.Offset += reply.Limit
		if reply.Limit == 0 || request.Offset >= reply.Total {
			reply.State.Subjects, reply.State.Now = counts, reply.Now
			return reply.State, nil
		}
	}
}
