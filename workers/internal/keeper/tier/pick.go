package tier

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/fair"
)

const (
	// maxEmbeddingInputs is the most texts that OpenAI embeds in one batch.
	maxEmbeddingInputs = 50_000
	// turnsPerLane is about how many turns each lane would have in a full batch. A turn takes several jobs, since
	// each turn starts a read.
	turnsPerLane = 64
)

// size is a batch's, a line's, or the limit on a batch.
type size struct{ lines, bytes, tokens, inputs int64 }

func (s size) plus(more size) size {
	return size{s.lines + more.lines, s.bytes + more.bytes, s.tokens + more.tokens, s.inputs + more.inputs}
}

// shareOf is the part that it takes of the tightest limit.
func (s size) shareOf(limit size) float64 {
	part := func(amount, of int64) float64 { return float64(amount) / float64(max(of, 1)) }
	return max(part(s.lines, limit.lines), part(s.bytes, limit.bytes), part(s.tokens, limit.tokens), part(s.inputs, limit.inputs))
}

// turns decides whose jobs get into a batch that has no room for all. It lasts from one batch to the next.
type turns struct {
	cfg       *config.Config
	scheduler *fair.Scheduler[subjects.Lane]
	flows     map[subjects.Lane]*fair.Flow[subjects.Lane]
}

// among makes these lanes the ones that have turns.
func (t *turns) among(cfg *config.Config, lanes []subjects.Lane) {
	if t.cfg != cfg {
		var weights []float64
		for _, priority := range cfg.Priorities {
			weights = append(weights, priority.Weight)
		}
		t.cfg, t.flows = cfg, map[subjects.Lane]*fair.Flow[subjects.Lane]{}
		t.scheduler = fair.New[subjects.Lane](weights, cfg.Scheduling == config.Strict, rand.New(rand.NewPCG(rand.Uint64(), 0)))
	}
	flows := make(map[subjects.Lane]*fair.Flow[subjects.Lane], len(lanes))
	for _, lane := range lanes {
		flows[lane] = t.flows[lane]
		if flows[lane] == nil {
			flows[lane] = t.scheduler.NewFlow(cfg.RankOf(lane.Priority), lane)
		}
		t.scheduler.SetActive(flows[lane], true)
	}
	for lane, flow := range t.flows {
		if flows[lane] == nil {
			t.scheduler.SetActive(flow, false)
		}
	}
	t.flows = flows
}

// pick offers the lanes' jobs to a draft in fair order, and reports whether it became full before they ran out.
func (q *queue) pick(ctx context.Context, lanes []subjects.Lane, d *draft) (full bool, err error) {
	clear(q.heads)
	q.turns.among(q.node.Config(), lanes)
	scheduler, perTurn := q.turns.scheduler, 1/float64(turnsPerLane*len(lanes))
	for !full && err == nil {
		flow := scheduler.Next(func(int) bool { return true })
		if flow == nil {
			break
		}
		var cost float64
		var more bool
		cost, more, full, err = q.turn(ctx, flow.Value, d, perTurn)
		if cost > 0 {
			scheduler.Charge(flow, cost)
		}
		scheduler.SetActive(flow, more)
	}
	return full, err
}

// turn offers a lane's jobs until they have cost about so much, and reports whether the lane has more.
func (q *queue) turn(ctx context.Context, lane subjects.Lane, d *draft, most float64) (cost float64, more, full bool, err error) {
	d.starts.keepEarliest(lane, q.passed[lane])
	for queued, err := range q.waiting(ctx, lane) {
		if err != nil || cost >= most {
			return cost, true, false, err
		}
		share, full, err := d.offer(ctx, queued)
		if errors.Is(err, errLaneWaits) {
			break
		} else if err != nil || full {
			return cost, true, full, err
		}
		cost += share
	}
	return cost, false, false, nil
}
