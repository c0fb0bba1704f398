package tier

import "errors"

var errPanicked = errors.New("the translation of a line panicked")

// contain runs code that reads one job's request or answer, and turns a panic into errPanicked. Otherwise that line would
// kill each worker in turn, as it took the lead.
func (r *Runner) contain(read func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			r.node.ReportPanic(value)
			err = errPanicked
		}
	}()
	read()
	return nil
}
