package async

import "sync"

// maxIdle bounds the goroutines that wait for work.
const maxIdle = 512

// idle has a channel for each goroutine that waits. The last to finish is used first, since its stack is still in the cache.
var idle struct {
	sync.Mutex
	workers []chan func()
}

// Go runs fn on another goroutine, if possible one whose stack has grown already. Growing a new one to the depth of an
// HTTP request takes about a twentieth of a call's CPU.
func Go(fn func()) {
	idle.Lock()
	last := len(idle.workers) - 1
	if last < 0 {
		idle.Unlock()
		go serve(fn)
		return
	}
	worker := idle.workers[last]
	idle.workers = idle.workers[:last]
	idle.Unlock()
	worker <- fn
}

func serve(fn func()) {
	work := make(chan func(), 1)
	for {
		fn()
		stays := rest(work)
		if !stays {
			return
		}
		fn = <-work
	}
}

func rest(work chan func()) bool {
	idle.Lock()
	defer idle.Unlock()
	if len(idle.workers) >= maxIdle {
		return false
	}
	idle.workers = append(idle.workers, work)
	return true
}
