package limiter

import (
	"time"

	"github.com/sluice-llm/sluice/workers/internal/quota"
)

// Status shows what the last minute's calls were charged, which can be far more than they used. A call counts from its
// start, with what its permit reserved, and is corrected when it ends.

// Start notes that the permit's call goes to the provider now.
func (p *Permit) Start() {
	l := p.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	p.startedAt, p.startCost = time.Now(), p.cost
	tally := l.consumed.at(p.startedAt)
	tally.charged = tally.charged.Plus(1, p.cost)
	l.started++
}

// settle corrects what Start has counted. l.mu must be held.
func (p *Permit) settle(charged quota.Cost) {
	if p.startedAt.IsZero() {
		return
	}
	l := p.limiter
	l.started--
	if time.Now().Unix()-p.startedAt.Unix() < int64(len(l.consumed)) {
		tally := l.consumed.at(p.startedAt)
		tally.charged = tally.charged.Plus(1, charged).Less(p.startCost)
	}
}
