package async

import "sync/atomic"

// maxIdle bounds the goroutines that wait for work.
const maxIdle = 512

var (
	work = make(chan func())
	idle atomic.Int32
)

// Go runs fn on another goroutine, if possible one whose stack has grown already. Growing a new one to the depth of an
// HTTP request takes about a twentieth of a call's CPU.
func Go(fn func()) {
	select {
	case work <- fn:
	default:
		go serve(fn)
	}
}

func serve(fn func()) {
	defer idle.Add(-1)
	for {
		fn()
		waiting := idle.Add(1)
		if waiting > maxIdle {
			return
		}
		fn = <-work
		idle.Add(-1)
	}
}
