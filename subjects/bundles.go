package subjects

import (
	"bytes"
	"cmp"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"
)

const (
	// bundleEvery is the least time between two messages of streamed events to one edge, and so the most that one waits.
	bundleEvery = 8 * time.Millisecond
	// A frame above maxBundled gains nothing from sharing a message. A bundle is sent early once it reaches fullBundle.
	maxBundled = 4 << 10
	fullBundle = 64 << 10
	// A bundle above maxPlain is compressed. Events differ only in a few bytes, and NATS allocates for each byte that it carries.
	maxPlain = 2 << 10
)

// Bundler lets the streamed events of many calls share a message, which costs far more than an event's few bytes do.
// A bundle's Data has, for each frame, the line "job leg call n size" and then that many bytes. If it is Compressed,
// all that is one block of S2.
type Bundler struct {
	bus    *Bus
	mu     sync.Mutex
	byEdge map[string]*bundle
	// compressed is used again for each bundle.
	compressed []byte
}

type bundle struct {
	frame  Frame
	sentAt time.Time
	timer  *time.Timer
}

// NewBundler returns a Bundler for one worker's frames.
func (b *Bus) NewBundler() *Bundler { return &Bundler{bus: b, byEdge: map[string]*bundle{}} }

// Send is SendFrame for a stream's Data frame, to an edge that reads bundles. A frame that comes alone is sent at
// once. One that follows another closely waits for those of other calls.
func (b *Bundler) Send(edge string, frame Frame) error {
	if frame.More || len(frame.Data) > maxBundled {
		b.Flush(edge)
		return b.bus.SendFrame(edge, new(frame))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	next := b.bundleFor(edge)
	all := &next.frame
	first := len(all.Data) == 0
	all.Worker, all.Data = frame.Worker, appendBundled(all.Data, &frame)
	if !first && len(all.Data) < fullBundle {
		return nil
	}
	wait := bundleEvery - time.Since(next.sentAt)
	if wait <= 0 || len(all.Data) >= fullBundle {
		return b.publish(edge, next)
	}
	next.timer.Reset(wait)
	return nil
}

func (b *Bundler) bundleFor(edge string) *bundle {
	if known := b.byEdge[edge]; known != nil {
		return known
	}
	maps.DeleteFunc(b.byEdge, func(_ string, old *bundle) bool { // edges come and go
		return len(old.frame.Data) == 0 && time.Since(old.sentAt) > time.Minute
	})
	fresh := &bundle{frame: Frame{Kind: FrameBundle}, timer: time.AfterFunc(bundleEvery, func() { b.Flush(edge) })}
	b.byEdge[edge] = fresh
	return fresh
}

// Flush sends what waits for the edge. It must come before a call's other numbered frames. If it fails, the edge finds
// a gap in the frames of those calls.
func (b *Bundler) Flush(edge string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if waiting := b.byEdge[edge]; waiting != nil && len(waiting.frame.Data) > 0 {
		_ = b.publish(edge, waiting)
	}
}

func (b *Bundler) publish(edge string, waiting *bundle) error {
	all := waiting.frame
	if len(all.Data) > maxPlain {
		b.compressed = s2.Encode(b.compressed, all.Data)
		all.Compressed, all.Data = true, b.compressed
	}
	err := b.bus.SendFrame(edge, &all)
	waiting.frame.Data, waiting.sentAt = waiting.frame.Data[:0], time.Now()
	return err
}

func appendBundled(data []byte, frame *Frame) []byte {
	number := func(data []byte, n int, after byte) []byte {
		return append(strconv.AppendInt(data, int64(n), 10), after)
	}
	data = number(append(append(data, frame.Job...), ' '), frame.Leg, ' ')
	data = number(append(append(data, frame.Call...), ' '), frame.N, ' ')
	return append(number(data, len(frame.Data), '\n'), frame.Data...)
}

// unbundler reads one edge's bundles, one at a time.
type unbundler struct {
	frame Frame
	plain []byte
}

// each passes on the frames of a bundle. If that is damaged, the edge finds a gap in the frames of its calls.
func (u *unbundler) each(all *Frame, receive func(*Frame) Ruling) {
	rest := all.Data
	if all.Compressed {
		if size, err := s2.DecodedLen(rest); err != nil || size > 2*fullBundle {
			return
		}
		u.plain, _ = s2.Decode(u.plain, rest) // it is nil after an error
		rest = u.plain
	}
	for len(rest) > 0 {
		line, data, _ := bytes.Cut(rest, []byte{'\n'})
		var words [5]string
		unread := string(line)
		for i := range words {
			words[i], unread, _ = strings.Cut(unread, " ")
		}
		leg, legErr := strconv.Atoi(words[1])
		n, nErr := strconv.Atoi(words[3])
		size, sizeErr := strconv.Atoi(words[4])
		if cmp.Or(legErr, nErr, sizeErr) != nil || size < 0 || size > len(data) {
			return
		}
		u.frame = Frame{Kind: FrameData, Job: words[0], Leg: leg, Worker: all.Worker, Call: words[2], N: n, Data: data[:size], Lent: true}
		receive(&u.frame)
		rest = data[size:]
	}
}
