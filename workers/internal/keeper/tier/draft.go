package tier

import (
	"context"
	"errors"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// Jobs join in groups of at most so many lines and bytes, which is what a draft holds in memory.
	groupLines = 128
	groupBytes = 1 << 20
	// requestCopies is how many times a request is in memory while it is translated.
	requestCopies = 4
)

// draft is a batch that is being written.
type draft struct {
	*watch
	client *provider.Batches
	out    io.Writer
	// limit bounds the batch now. mostTokens is what the model could take with no other batch open.
	limit, used size
	mostTokens  int64
	// alone is set if the model has no other batch open. The batch then takes one job even if it is over the limit.
	alone bool

	// lines are the jobs that have joined. group are those that are about to.
	lines      []subjects.IntentLine
	group      []candidate
	groupBytes int64
}

type candidate struct {
	subjects.Queued
	request provider.BatchRequest
	joined  bool
}

// offer adds a job unless the batch is full, and returns the share of the batch that it takes.
func (d *draft) offer(ctx context.Context, queued subjects.Queued) (share float64, full bool, err error) {
	if d.used.lines >= d.limit.lines {
		return 0, true, nil
	}
	room := d.node.Memory.Claim(memory.Sending, queued.Tenant)
	defer room.Release()
	call, err := d.callOf(ctx, queued.Job, room)
	if errors.Is(err, subjects.ErrNotFound) {
		return 0, false, d.divert(ctx, queued, lifecycle.Stopped{Why: api.Internal.Refuse("the job's body is no longer stored")}, nil)
	} else if err != nil {
		return 0, false, err
	}
	var request provider.BatchRequest
	var refusal *provider.Result
	err = d.contain(func() { request, refusal = d.client.Request(call) })
	if err != nil {
		return 0, false, d.divert(ctx, queued, lifecycle.Panicked{}, nil)
	} else if refusal != nil {
		return 0, false, d.divert(ctx, queued, lifecycle.Rejected{}, refusal)
	}
	line := size{lines: 1, bytes: request.Size(), tokens: int64(queued.InputTokens), inputs: int64(request.Inputs)}
	if line.bytes > d.limit.bytes || line.tokens > d.mostTokens { // for this job the target is as good as gone
		why := api.TooLarge.Refuse("the job is larger than provider %s takes in a batch", d.intent.Provider())
		return 0, false, d.divert(ctx, queued, lifecycle.TargetGone{Why: why}, nil)
	}
	if first := d.used.lines == 0 && d.alone; !first && d.used.plus(line).shareOf(d.limit) > 1 {
		return 0, true, nil
	}
	switch clearance, err := d.reserve(ctx, queued.Job); {
	case err != nil:
		return 0, false, err
	case clearance.Refusal != nil:
		return 0, false, d.divert(ctx, queued, lifecycle.Stopped{Why: clearance.Refusal}, nil)
	case !clearance.Fits:
		return 0, false, errLaneWaits
	}
	d.used, d.groupBytes, d.group = d.used.plus(line), d.groupBytes+line.bytes, append(d.group, candidate{Queued: queued, request: request})
	if len(d.group) >= groupLines || d.groupBytes >= groupBytes {
		err = d.flush(ctx)
	}
	return min(line.shareOf(d.limit), 1), false, err
}

// flush has the group's jobs join the intent, and writes the lines of those that did.
func (d *draft) flush(ctx context.Context) error {
	var joins errgroup.Group
	joins.SetLimit(jobsAtOnce)
	for i := range d.group {
		c := &d.group[i]
		joins.Go(func() (err error) {
			c.joined, err = d.join(ctx, c.Queued, d.intent)
			return err
		})
	}
	err := joins.Wait()
	for _, c := range d.group {
		if c.joined {
			err = errors.Join(err, d.write(c))
		}
	}
	clear(d.group)
	d.group, d.groupBytes = d.group[:0], 0
	return err
}

func (d *draft) write(c candidate) error {
	intent, id := d.intent, customID(d.intent, c.ID, len(d.lines))
	d.lines = append(d.lines, subjects.IntentLine{Job: c.ID, Tenant: c.Tenant, Feature: c.Feature, Priority: c.Priority, Target: c.Target})
	intent.Lines, intent.Tokens = len(d.lines), intent.Tokens+int64(c.InputTokens)
	intent.Endpoint, intent.Route = c.Endpoint, string(c.request.Route)
	if ends := c.MaxWaitEnds(); c.HasNext() && !ends.IsZero() && (intent.Deadline.IsZero() || ends.Before(intent.Deadline)) {
		intent.Deadline = ends
	}
	return c.request.Write(d.out, id)
}

// storeLines stores the list of the jobs that have joined.
func (d *draft) storeLines(ctx context.Context) error {
	part := 0
	for lines := range slices.Chunk(d.lines, subjects.LinesPerPart) {
		if err := d.node.Bus.StoreIntentLines(ctx, d.intent.ID, part, lines); err != nil {
			return err
		}
		part++
	}
	return nil
}
