package limiter

import (
	"time"

	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

// recent counts events in the current or the previous period of prepaidLife, whichever had more.
type recent struct {
	since            time.Time
	present, earlier int
}

func (r *recent) add(now time.Time) {
	r.count(now)
	r.present++
}

func (r *recent) count(now time.Time) int {
	if age := now.Sub(r.since); age > 2*prepaidLife {
		*r = recent{since: now}
	} else if age > prepaidLife {
		*r = recent{since: now, earlier: r.present}
	}
	return max(r.present, r.earlier)
}

// lastMinute tallies the calls that ended, by the second.
type lastMinute [60]oneSecond

type oneSecond struct {
	second                                        int64
	requests, input, cacheRead, output, unwritten int64
	// charged is for the calls that began in this second.
	charged quota.Cost
}

func (m *lastMinute) at(now time.Time) *oneSecond {
	tally := &m[now.Unix()%int64(len(m))]
	if tally.second != now.Unix() {
		*tally = oneSecond{second: now.Unix()}
	}
	return tally
}

func (m *lastMinute) add(now time.Time, usage wire.Usage, unwritten int64) {
	tally := m.at(now)
	tally.requests++
	tally.input += usage.Input
	tally.cacheRead += usage.CacheRead
	tally.output += usage.Output
	tally.unwritten += unwritten
}

func (m *lastMinute) sum(now time.Time, seconds int) subjects.QuotaUse {
	var use subjects.QuotaUse
	var charged quota.Cost
	for _, tally := range m {
		if now.Unix()-tally.second < int64(seconds) {
			use.Requests += float64(tally.requests)
			use.Input += float64(tally.input)
			use.CacheRead += float64(tally.cacheRead)
			use.Output += float64(tally.output)
			use.Unwritten += float64(tally.unwritten)
			charged = charged.Plus(1, tally.charged)
		}
	}
	use.Charged = charged.Amount()
	return use
}

// recentRPM is the rate of the last few seconds.
func (m *lastMinute) recentRPM(now time.Time) float64 {
	const seconds = 3
	return m.sum(now, seconds).Requests * 60 / seconds
}
