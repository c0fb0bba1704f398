package edge

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

// guessedCallSeconds is the length of a call until one has ended.
const guessedCallSeconds = 5

// censusCache keeps callers who poll their jobs from spending more than a small part of the time on counting.
type censusCache struct {
	mu      sync.Mutex
	picture *picture
	until   time.Time
}

func (e *Edge) recentPicture(ctx context.Context) (*picture, error) {
	e.census.mu.Lock()
	defer e.census.mu.Unlock()
	if started := time.Now(); started.After(e.census.until) {
		p, err := e.takePicture(ctx, e.roster.Poll(ctx))
		if err != nil {
			return nil, err
		}
		e.census.picture, e.census.until = p, time.Now().Add(min(10*time.Since(started), time.Second))
	}
	return e.census.picture, nil
}

// forecast says where a queued job stands if no more arrive, and when it should start. A paused job has
// no start. It is a courtesy, so a failure gives nothing rather than an error.
func (e *Edge) forecast(job subjects.Queued) (position int, start *time.Time) {
	ctx, cancel := context.WithTimeout(e.living, 2*time.Second)
	defer cancel()
	p, err := e.recentPicture(ctx)
	if err != nil || job.Seq == 0 {
		return 0, nil
	}
	lane := job.Lane()
	all, err := e.Bus.CountBehind(ctx, lane, 0)
	if err != nil {
		return 0, nil
	}
	behind, err := e.Bus.CountBehind(ctx, lane, job.Seq)
	if err != nil {
		return 0, nil
	}
	place := all - behind
	for seq, takenFrom := range p.taken {
		if takenFrom == lane && seq < job.Seq {
			place--
		}
	}
	position = e.position(p, lane, max(place, 1))
	if p.controls.Paused(lane) {
		return position, nil
	}
	opens := p.now
	if until := p.states[lane.Quota].CooldownUntil; until.After(opens) {
		opens = until
	}
	wait := min(float64(position)/e.callsPerSecond(p, job.Job), maxSeconds)
	return position, new(opens.Add(time.Duration(wait * float64(time.Second))).UTC().Truncate(time.Millisecond))
}

// position adds to a job's place in its own lane the turns that the scheduler gives other lanes meanwhile.
func (e *Edge) position(p *picture, lane subjects.Lane, place int) int {
	rankOf := func(priority string) int {
		rank, _ := e.Settings.Current().Rank(e.Settings.Current().RunsAt(priority).Name)
		return rank
	}
	mine, inPriority := rankOf(lane.Priority), place
	depths := make([]int, len(e.Settings.Current().Priorities))
	for other, waiting := range p.waiting {
		switch rank := rankOf(other.Priority); {
		case other.Quota != lane.Quota || other == lane || p.controls.Paused(other) && !p.controls.Paused(lane):
		case rank == mine:
			inPriority += min(waiting, place)
		default:
			depths[rank] += waiting
		}
	}
	position := inPriority
	for rank, depth := range depths {
		turns := float64(inPriority) * e.Settings.Current().Priorities[rank].Weight / e.Settings.Current().Priorities[mine].Weight
		if e.Settings.Current().Scheduling != config.Strict {
			position += int(min(float64(depth), turns))
		} else if rank < mine {
			position += depth
		}
	}
	return position
}

// callsPerSecond is how fast the quota serves jobs of this one's size.
func (e *Edge) callsPerSecond(p *picture, job *subjects.Job) float64 {
	quota := job.Current().Quota
	inForce, use := e.sources(p, quota).InForce(p.now), p.use[quota]
	rate := math.Inf(1)
	for _, limit := range []struct{ perMinute, cost float64 }{
		{inForce.RPM, 1}, {inForce.TPM, float64(job.InputTokens + job.MaxOutputTokens)}, {inForce.InputTPM, float64(job.InputTokens)},
	} {
		if limit.perMinute > 0 {
			rate = min(rate, limit.perMinute/60/max(limit.cost, 1))
		}
	}
	if inForce.Concurrency > 0 {
		rate = min(rate, max(use.Requests/60, float64(inForce.Concurrency)/guessedCallSeconds))
	}
	return rate
}
