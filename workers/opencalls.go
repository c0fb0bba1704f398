package workers

import (
	"errors"
	"slices"
	"sync"
)

var errUnwanted = errors.New("the job has ended or moved on")

// openCalls finds a worker's calls for the signals that name them.
type openCalls struct {
	mu    sync.Mutex
	byID  map[string]*call
	byJob map[string][]*call
	// drained, if set, is closed when the last call ends.
	drained chan struct{}
}

func (o *openCalls) add(c *call) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byID == nil {
		o.byID, o.byJob = map[string]*call{}, map[string][]*call{}
	}
	o.byID[c.id] = c
	o.byJob[c.job.ID] = append(o.byJob[c.job.ID], c)
}

func (o *openCalls) remove(c *call) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.byID, c.id)
	if rest := slices.DeleteFunc(o.byJob[c.job.ID], func(other *call) bool { return other == c }); len(rest) > 0 {
		o.byJob[c.job.ID] = rest
	} else {
		delete(o.byJob, c.job.ID)
	}
	if len(o.byID) == 0 && o.drained != nil {
		close(o.drained)
		o.drained = nil
	}
}

func (o *openCalls) find(id string) *call {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.byID[id]
}

func (o *openCalls) findHeld(id string) *heldCourier {
	if c := o.find(id); c != nil {
		held, _ := c.courier.(*heldCourier)
		return held
	}
	return nil
}

func (o *openCalls) abort(job string, leg int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, c := range o.byJob[job] {
		if c.leg <= leg {
			c.abort(errUnwanted)
		}
	}
}

// wait returns once no call is open.
func (o *openCalls) wait() {
	o.mu.Lock()
	if len(o.byID) == 0 {
		o.mu.Unlock()
		return
	}
	drained := make(chan struct{})
	o.drained = drained
	o.mu.Unlock()
	<-drained
}
