package jobs

import "runtime"

const (
	mediumBody = 64 << 10
	largeBody  = 1 << 20
)

// Each size has its own places, so that a long prompt does not wait for a huge one.
var mediumChecks, largeChecks = make(chan struct{}, runtime.GOMAXPROCS(0)), make(chan struct{}, runtime.GOMAXPROCS(0))

// takeCore lets no more large bodies be checked at once than there are cores. More would finish no sooner, and
// each step of a small call would wait behind all of them for the processor.
func takeCore(bodyBytes int) (release func()) {
	if bodyBytes <= mediumBody {
		return func() {}
	}
	places := mediumChecks
	if bodyBytes > largeBody {
		places = largeChecks
	}
	places <- struct{}{}
	return func() { <-places }
}
