package subjects

import (
	"maps"
	"sync"
	"time"
)

const (
	// bundleEvery is the least time between two messages of streamed events to one edge, and so the most that one waits.
	bundleEvery = 2 * time.Millisecond
	// A frame above maxBundled gains nothing from sharing a message. A bundle is sent early once it reaches fullBundle.
	maxBundled = 4 << 10
	fullBundle = 64 << 10
)

// BundledFrame is a Data frame within a FrameBundle. The bundle's Data holds the frames' bytes, in the same order.
type BundledFrame struct {
	Job  string `json:"job"`
	Leg  int    `json:"leg,omitempty"`
	Call string `json:"call"`
	N    int    `json:"n"`
	Size int    `json:"size"`
}

// Bundler lets the streamed events of many calls share a message, which costs far more than an event's few bytes do.
type Bundler struct {
	bus    *Bus
	mu     sync.Mutex
	byEdge map[string]*bundle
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
	all.Worker, all.Data = frame.Worker, append(all.Data, frame.Data...)
	all.Bundled = append(all.Bundled, BundledFrame{Job: frame.Job, Leg: frame.Leg, Call: frame.Call, N: frame.N, Size: len(frame.Data)})
	if len(all.Bundled) > 1 && len(all.Data) < fullBundle {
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
		return len(old.frame.Bundled) == 0 && time.Since(old.sentAt) > time.Minute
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
	if waiting := b.byEdge[edge]; waiting != nil && len(waiting.frame.Bundled) > 0 {
		_ = b.publish(edge, waiting)
	}
}

func (b *Bundler) publish(edge string, waiting *bundle) error {
	all := &waiting.frame
	err := b.bus.SendFrame(edge, all)
	all.Bundled, all.Data, waiting.sentAt = all.Bundled[:0], all.Data[:0], time.Now()
	return err
}

// unbundle passes on each frame of a bundle. A frame is valid only during the call, but its Data can be kept.
func unbundle(all *Frame, receive func(*Frame) Ruling) {
	rest, frame := all.Data, new(Frame)
	for _, part := range all.Bundled {
		if part.Size < 0 || part.Size > len(rest) {
			return
		}
		*frame = Frame{Kind: FrameData, Job: part.Job, Leg: part.Leg, Worker: all.Worker, Call: part.Call, N: part.N}
		frame.Data, rest = rest[:part.Size:part.Size], rest[part.Size:]
		receive(frame)
	}
}
