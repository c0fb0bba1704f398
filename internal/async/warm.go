package async

import "sync/atomic"

// maxWarm bounds the goroutines that wait for work.
const maxWarm = 512

var (
	work    = make(chan func())
	waiting atomic.Int32
)

// Go runs fn on another goroutine, if possible one whose stack has grown already. Growing a new
// one to the depth of an HTTP or NATS request takes about a twentieth of a call's CPU.
func Go(fn func()) {
	select {
	case work <- fn:
	default:
		go serve(fn)
	}
}

func serve(fn func()) {
	for fn(); waiting.Add(1) <= maxWarm; fn() {
		fn = <-work
		waiting.Add(-1)
	}
	waiting.Add(-1)
}
