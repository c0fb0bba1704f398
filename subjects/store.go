package subjects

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
)

// store reads and writes one stream or bucket. Unlike nats.go's own gets, its reads never miss a
// write that was acknowledged: a replicated stream is read from its leader.
type store struct {
	bus  *Bus
	name string
	// direct is set where the only replica is the leader, so the cheaper direct get is exact.
	direct bool
}

// stored is one message of a store.
type stored struct {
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

// last returns the newest message that matches the filter.
func (s *store) last(ctx context.Context, filter string) (stored, error) {
	return s.get(ctx, getRequest{LastFor: filter})
}

// next returns the oldest message after a sequence that matches the filter.
func (s *store) next(ctx context.Context, filter string, after uint64) (stored, error) {
	return s.get(ctx, getRequest{Seq: after + 1, NextFor: filter})
}

func (s *store) at(ctx context.Context, seq uint64) (stored, error) {
	return s.get(ctx, getRequest{Seq: seq})
}

func (s *store) get(ctx context.Context, request getRequest) (stored, error) {
	var reply struct {
		apiError
		Message stored `json:"message"`
	}
	if !s.direct {
		err := s.bus.callAPI(ctx, "STREAM.MSG.GET."+s.name, request, &reply)
		return reply.Message, err
	}
	data, err := json.Marshal(request)
	if err != nil {
		return stored{}, err
	}
	var found stored
	msg := &nats.Msg{Subject: jetstream.DefaultAPIPrefix + "DIRECT.GET." + s.name, Data: data}
	err = s.bus.request(ctx, msg, func(reply *nats.Msg) error {
		if status := reply.Header.Get("Status"); status == "404" {
			return ErrNotFound
		} else if status != "" {
			return fmt.Errorf("%w: status %s", ErrUnavailable, status)
		}
		found = stored{Subject: reply.Header.Get(jetstream.SubjectHeader), Data: reply.Data}
		found.Seq, _ = strconv.ParseUint(reply.Header.Get(jetstream.SequenceHeader), 10, 64)
		found.Time, _ = time.Parse(time.RFC3339Nano, reply.Header.Get(jetstream.TimeStampHeaer))
		return nil
	})
	return found, err
}

// publish stores a message and returns its sequence.
func (s *store) publish(ctx context.Context, subject string, data []byte, header nats.Header) (uint64, error) {
	var ack struct {
		apiError
		Seq uint64 `json:"seq"`
	}
	err := s.bus.request(ctx, &nats.Msg{Subject: subject, Data: data, Header: header}, replyInto(&ack))
	return ack.Seq, err
}

// swap stores a message only if the subject's newest one has that sequence; zero means that it has
// none. After ErrConflict, read again: the winner may be this same write, whose reply was lost.
func (s *store) swap(ctx context.Context, subject string, data []byte, revision uint64) (uint64, error) {
	return s.publish(ctx, subject, data, expecting(revision))
}

// create stores a message unless one matches the filter. It returns the one that holds, and reports
// whether that is an earlier one, which may be this same write if its reply was lost.
func (s *store) create(ctx context.Context, subject, filter string, data []byte) (holds stored, earlier bool, err error) {
	header := expecting(0)
	if filter != subject {
		header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, filter)
	}
	for start := time.Now(); ; {
		seq, err := s.publish(ctx, subject, data, header)
		if !errors.Is(err, ErrConflict) {
			return stored{Subject: subject, Seq: seq, Data: data}, false, err
		}
		// In a cluster the write that came first may still be on its way, or may yet fail.
		if first, err := s.last(ctx, filter); !errors.Is(err, ErrNotFound) {
			return first, true, err
		}
		if time.Since(start) > electionPatience || !async.Sleep(ctx, 5*time.Millisecond) {
			return stored{}, false, fmt.Errorf("%w: an earlier write is still not stored", ErrUnavailable)
		}
	}
}

// createKey is create for a bucket's key.
func (s *store) createKey(ctx context.Context, key string, data []byte) (holds stored, earlier bool, err error) {
	return s.create(ctx, key, key, data)
}

func expecting(revision uint64) nats.Header {
	return nats.Header{jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(revision, 10)}}
}

// remove deletes a message. One that is gone already is no error.
func (s *store) remove(ctx context.Context, seq uint64) error {
	if seq == 0 {
		return nil
	}
	request := struct {
		Seq     uint64 `json:"seq"`
		NoErase bool   `json:"no_erase"`
	}{seq, true}
	return unlessMissing(s.bus.callAPI(ctx, "STREAM.MSG.DELETE."+s.name, request, &apiError{}))
}

// purge deletes the messages that match the filter and, unless it is zero, come before a sequence.
// Its cost grows with the stream, so a few messages are better removed one by one.
func (s *store) purge(ctx context.Context, filter string, before uint64) error {
	request := jetstream.StreamPurgeRequest{Subject: filter, Sequence: before}
	return s.bus.callAPI(ctx, "STREAM.PURGE."+s.name, request, &apiError{})
}

// streamState is a stream's extent, as its leader has it.
type streamState struct {
	Messages uint64            `json:"messages"`
	Bytes    uint64            `json:"bytes"`
	FirstSeq uint64            `json:"first_seq"`
	LastSeq  uint64            `json:"last_seq"`
	Subjects map[string]uint64 `json:"subjects"`
	// Now is the server's clock.
	Now time.Time `json:"-"`
}

// info returns the stream's state, and counts the messages of each subject that matches the filter.
func (s *store) info(ctx context.Context, filter string) (streamState, error) {
	request := struct {
		Filter string `json:"subjects_filter,omitempty"`
		Offset int    `json:"offset,omitempty"`
	}{Filter: filter}
	var reply struct {
		apiError
		State   streamState            `json:"state"`
		Cluster *jetstream.ClusterInfo `json:"cluster"`
		Now     time.Time              `json:"ts"`
		Total   int                    `json:"total"`
		Limit   int                    `json:"limit"`
	}
	counts := map[string]uint64{}
	for {
		if err := s.bus.callAPI(ctx, "STREAM.INFO."+s.name, request, &reply); err != nil {
			return streamState{}, fmt.Errorf("read the state of %s: %w", s.name, err)
		}
		if reply.Cluster != nil && reply.Cluster.Leader == "" { // a lone replica answers too, with what it last knew
			return streamState{}, fmt.Errorf("%w: %s has no leader", ErrUnavailable, s.name)
		}
		maps.Copy(counts, reply.State.Subjects)
		if request.Offset += reply.Limit; reply.Limit == 0 || request.Offset >= reply.Total {
			reply.State.Subjects, reply.State.Now = counts, reply.Now
			return reply.State, nil
		}
	}
}

func unlessMissing(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// load reads the newest message that matches the filter into a T, and returns its revision.
func load[T any](ctx context.Context, s *store, filter string) (T, uint64, error) {
	var value T
	msg, err := s.last(ctx, filter)
	if err == nil {
		_, err = decode(msg.Data, &value)
	}
	return value, msg.Seq, err
}

// update changes a key by compare-and-set. A missing key is passed to change as the zero T.
// Nothing is written if change returns false.
func update[T any](ctx context.Context, s *store, subject string, change func(*T) bool) (T, error) {
	for {
		value, revision, err := load[T](ctx, s, subject)
		if unlessMissing(err) != nil || !change(&value) {
			return value, unlessMissing(err)
		}
		if _, err = s.swap(ctx, subject, encode(&value, nil), revision); !errors.Is(err, ErrConflict) {
			return value, err
		}
	}
}
