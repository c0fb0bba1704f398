package subjects

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/sluice-llm/sluice/subjects/internal/format"
)

const (
	// packBytes bounds a pack's events, so that it fits in one message however badly they compress.
	packBytes = 512 << 10
	// packFrames bounds its index.
	packFrames = 8192
)

// pack is a copy of consecutive frames of one call. It is stored compressed, among its job's answers, so whatever
// erases, counts or saves those does the same to it, in any release.
type pack struct {
	// N is the first frame's number. Opening is set if that frame opens the stream.
	N       int     `json:"n"`
	Opening *Ending `json:"opening,omitempty"`
	// Gaps has the distance of each frame's sequence from the one before, since events' ids are made of the sequences.
	Gaps  []uint64 `json:"gaps"`
	Sizes []int    `json:"sizes"`
	// More has the indexes of the frames that end within an event.
	More []int `json:"more,omitempty"`

	name   packName
	events []byte
}

// packName has the sequences of a pack's first and last frame. Packs can overlap, if two keepers wrote them at once.
type packName struct {
	job, call   string
	first, last uint64
}

func (n packName) key() string {
	return answerKey(n.job, fmt.Sprintf("%s-%d-%d", n.call, n.first, n.last))
}

func parsePackKey(key string) (name packName, isPack bool) {
	job, token, _ := strings.Cut(strings.TrimPrefix(key, jobsPrefix+"answer."), ".")
	call, span, _ := strings.Cut(token, "-")
	name = packName{job: job, call: unescape(call)}
	_, err := fmt.Sscanf(span, "%d-%d", &name.first, &name.last)
	return name, err == nil
}

func (p *pack) nextN() int { return p.N + len(p.Sizes) }

func (p *pack) takes(chunk Chunk) bool {
	return chunk.N == p.nextN() && len(p.events)+len(chunk.Data) <= packBytes && len(p.Sizes) < packFrames
}

func newPack(job, call string, first Chunk) *pack {
	p := &pack{N: first.N, Opening: first.Ending, name: packName{job, call, first.Seq, first.Seq}}
	p.add(first)
	return p
}

func (p *pack) add(chunk Chunk) {
	if chunk.More {
		p.More = append(p.More, len(p.Sizes))
	}
	p.Gaps, p.Sizes = append(p.Gaps, chunk.Seq-p.name.last), append(p.Sizes, len(chunk.Data))
	p.events, p.name.last = append(p.events, chunk.Data...), chunk.Seq
}

// Neither constructor can fail with these options.
var (
	packEncoder = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(packBytes))
		return encoder
	})
	packDecoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(4*packBytes))
		return decoder
	})
)

// encode puts the index inside the compressed body, since it would be most of a pack's size otherwise.
func (p *pack) encode() []byte {
	return format.Encode(&struct{}{}, packEncoder().EncodeAll(format.Encode(p, p.events), nil))
}

var errBadPack = fmt.Errorf("%w: not a pack of frames", ErrMalformed)

func unpack(name packName, stored []byte) ([]Chunk, error) {
	compressed, err := format.Decode(stored, &struct{}{})
	if err != nil {
		return nil, err
	}
	plain, err := packDecoder().DecodeAll(compressed, nil)
	if err != nil {
		return nil, errBadPack
	}
	var p pack
	events, err := format.Decode(plain, &p)
	if err != nil || len(p.Gaps) != len(p.Sizes) {
		return nil, errBadPack
	}
	chunks, seq := make([]Chunk, len(p.Sizes)), name.first
	for i, size := range p.Sizes {
		if size < 0 || size > len(events) {
			return nil, errBadPack
		}
		frame := Frame{Kind: FrameData, Job: name.job, Call: name.call, N: p.N + i, More: slices.Contains(p.More, i), Data: events[:size:size]}
		if i == 0 && p.Opening != nil {
			frame.Kind, frame.Ending = FrameStart, p.Opening
		}
		seq, events = seq+p.Gaps[i], events[size:]
		chunks[i] = Chunk{Frame: frame, Seq: seq}
	}
	return chunks, nil
}

// packsOf lists a call's packs in order. An empty call matches any of the job's.
func (b *Bus) packsOf(ctx context.Context, id, call string) ([]packName, error) {
	keys, err := b.jobs.Info(ctx, answerKey(id, ""))
	var names []packName
	for key := range keys.Subjects {
		if name, isPack := parsePackKey(key); isPack && (call == "" || call == name.call) {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b packName) int { return cmp.Compare(a.first, b.first) })
	return names, err
}

// readPack returns nothing if the pack has been erased.
func (b *Bus) readPack(ctx context.Context, name packName) ([]Chunk, error) {
	msg, err := b.jobs.Last(ctx, name.key())
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return unpack(name, msg.Data)
}

// PackedChunks reads the next of a call's packed frames after a sequence, about FrameBytes of them, or none. Frames
// are packed before they are removed, so a reader that tries NextChunk first and this second misses none.
func (b *Bus) PackedChunks(ctx context.Context, id, call string, after uint64) ([]Chunk, error) {
	names, err := b.packsOf(ctx, id, call)
	next := slices.IndexFunc(names, func(name packName) bool { return name.last > after })
	if next < 0 {
		return nil, err
	}
	chunks, err := b.readPack(ctx, names[next])
	chunks = slices.DeleteFunc(chunks, func(chunk Chunk) bool { return chunk.Seq <= after })
	size := 0
	for i, chunk := range chunks {
		size += len(chunk.Data)
		if size >= FrameBytes {
			return chunks[:i+1], nil
		}
	}
	return chunks, err
}

// CallOfChunk says which of a job's calls stored a frame at that sequence, packed or not. It is ErrNotFound if none did.
func (b *Bus) CallOfChunk(ctx context.Context, id string, seq uint64) (string, error) {
	chunk, err := b.NextChunk(ctx, id, "", seq-1)
	if err == nil && chunk.Seq == seq {
		return chunk.Call, nil
	} else if err != nil && !errors.Is(err, ErrNotFound) {
		return "", err
	}
	names, err := b.packsOf(ctx, id, "")
	for _, name := range names {
		if seq < name.first || seq > name.last {
			continue
		}
		chunks, err := b.readPack(ctx, name)
		if err != nil || slices.ContainsFunc(chunks, func(chunk Chunk) bool { return chunk.Seq == seq }) {
			return name.call, err
		}
	}
	return "", cmp.Or(err, ErrNotFound)
}
