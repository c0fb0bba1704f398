// Package tier is the part of the keeper that sends jobs through providers' batch APIs.
//
// A job's message stays in its lane while its line is at the provider. No consumer pulls such a lane, so no lease runs.
// The keeper reads the lanes in fair order (pick.go), and stores an intent for the jobs that it takes. Each job joins by
// compare-and-set of its state, and from then on only that intent moves it (job.go).
//
// No provider takes an idempotency key for a batch. So an intent is sent at most once, by the keeper that made it, and
// only after a compare-and-set has stored that it may be (send.go). Whoever finds it later looks for its batch, and
// frees its jobs only if there is none (seek.go). Reading the results is safe to repeat (results.go).
//
// A batch that the provider turns away (refusal.go) makes the next one smaller or later (allowance.go).
package tier

import (
	"context"
	"hash/maphash"
	"maps"
	"runtime"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
	"github.com/sluice-llm/sluice/workers/internal/routing"
)

const (
	// listGap is how often the stored intents are listed, for those of another keeper. A configuration without the
	// batch tier has its queue counted as seldom.
	listGap = 10 * time.Second
	// jobsAtOnce is how many jobs of one batch are written to storage at the same moment.
	jobsAtOnce = 4
	// jobsPerCore is how many jobs a second, for each core, may join batches or get their results. That leaves about half
	// of the CPU to live calls.
	jobsPerCore = 1250
	// readersAtOnce bounds the queues that are being looked through, and the batches whose results are being read.
	readersAtOnce = 4
)

// Runner serves the batch tier for as long as its keeper has the lead.
type Runner struct {
	node    *cluster.Node
	router  *routing.Router
	metrics *Metrics
	// feeding reports whether a batch of Sluice's own is still adding jobs for a "provider/model".
	feeding func(queue string) bool

	surveys, downloads chan struct{}
	pace               *rate.Limiter
	working            sync.WaitGroup
	seed               maphash.Seed

	mu     sync.Mutex
	queues map[subjects.Lane]*queue
	// intents has the latest copy of each intent that is being watched.
	intents map[string]subjects.Intent
	// taken gives the intent of each job that is in one, by jobKey.
	taken      map[uint64]string
	allowances map[allowanceKey]*allowance
	// senders has a lock for each provider, which is held while a batch is made for it.
	senders map[string]chan struct{}
	// shown are the setbacks that status has.
	shown map[string]subjects.Setback
}

// NewRunner returns a Runner, which can be run once.
func NewRunner(node *cluster.Node, router *routing.Router, metrics *Metrics, feeding func(queue string) bool) *Runner {
	return &Runner{
		node: node, router: router, metrics: metrics, feeding: feeding, seed: maphash.MakeSeed(),
		surveys: make(chan struct{}, readersAtOnce), downloads: make(chan struct{}, readersAtOnce),
		pace:   rate.NewLimiter(rate.Limit(jobsPerCore*runtime.GOMAXPROCS(0)), jobsAtOnce),
		queues: map[subjects.Lane]*queue{}, intents: map[string]subjects.Intent{}, taken: map[uint64]string{},
		allowances: map[allowanceKey]*allowance{}, senders: map[string]chan struct{}{},
	}
}

// Run works until ctx ends.
func (r *Runner) Run(ctx context.Context) {
	defer r.working.Wait()
	var listedAt time.Time
	for gap := time.Second; ctx.Err() == nil; async.Tick(ctx, gap) {
		var err error
		due := time.Since(listedAt) > listGap
		if due {
			err = r.adopt(ctx)
		}
		if due && err == nil {
			listedAt = time.Now()
		}
		if err == nil && (due || r.hasQueues() || r.node.Config().UsesTier(config.BatchTier)) {
			gap, err = r.serveQueues(ctx)
		}
		if err == nil {
			err = r.showSetbacks(ctx)
		}
		r.node.Warn("serve the batch tier", err)
	}
}

// adopt starts to watch the stored intents that this keeper does not know.
func (r *Runner) adopt(ctx context.Context) error {
	intents, err := r.node.Bus.Intents(ctx)
	if err != nil {
		return err
	}
	for id, intent := range intents {
		r.mu.Lock()
		_, known := r.intents[id]
		r.mu.Unlock()
		if known {
			continue
		}
		lines, err := r.node.Bus.IntentLines(ctx, id)
		if err != nil {
			return err
		}
		r.take(intent, lines)
		w := &watch{Runner: r, intent: intent}
		w.mayReturn.Store(true)
		w.note()
		r.working.Go(func() { w.follow(ctx, 0) })
	}
	return nil
}

func (r *Runner) hasQueues() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.queues) > 0
}

// serveQueues starts a round for each queue that is due one, and returns the time until the next may be.
func (r *Runner) serveQueues(ctx context.Context) (gap time.Duration, err error) {
	gap = time.Second
	census, err := r.node.Bus.Census(ctx)
	if err != nil {
		return gap, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	byQueue, now := map[subjects.Lane]map[subjects.Lane]int{}, r.now()
	for lane, count := range census.Batched {
		name := r.queueOf(lane, now)
		if byQueue[name] == nil {
			byQueue[name] = map[subjects.Lane]int{}
		}
		byQueue[name][lane] = count
	}
	maps.DeleteFunc(r.queues, func(name subjects.Lane, q *queue) bool { return byQueue[name] == nil && !q.busy })
	for name, lanes := range byQueue {
		q := r.queues[name]
		if q == nil {
			q = newQueue(r, name)
			r.queues[name] = q
		}
		every := surveyGap(r.settings(name))
		gap = min(gap, every)
		if q.busy || time.Since(q.servedAt) < every/2 {
			continue
		}
		q.busy = true
		r.working.Go(func() {
			r.node.Warn("send jobs to the batch tier", q.serve(ctx, lanes))
			r.mu.Lock()
			defer r.mu.Unlock()
			q.busy, q.servedAt = false, time.Now()
		})
	}
	return gap, nil
}

// surveyGap is how often a queue is looked at.
func surveyGap(settings config.Batch) time.Duration {
	return min(max(settings.Gather/4, 100*time.Millisecond), 5*time.Second)
}

// patience is how long a provider may take to reply, and to list a batch that it has made.
func patience(settings config.Batch) time.Duration { return max(4*settings.Poll, 10*time.Second) }

func (r *Runner) settings(queue subjects.Lane) config.Batch {
	return r.node.Config().BatchOf(subjects.ProviderOf(queue.Quota))
}

// client is nil if this worker's configuration lacks the queue's provider.
func (r *Runner) client(queue subjects.Lane) *provider.Batches {
	client := r.router.Current().Client(subjects.ProviderOf(queue.Quota))
	if client == nil {
		return nil
	}
	return client.Batches(patience(r.settings(queue)))
}

// jobKey stands for a job at one of its targets. It is a hash, since a million jobs can be at providers.
func (r *Runner) jobKey(id string, target int) uint64 {
	return maphash.String(r.seed, id) + uint64(target)
}

func (r *Runner) take(intent *subjects.Intent, lines []subjects.IntentLine) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, line := range lines {
		r.taken[r.jobKey(line.Job, line.Target)] = intent.ID
	}
}

func (r *Runner) isTaken(job *subjects.Job) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.taken[r.jobKey(job.ID, job.Target)] != ""
}

// letGo lets the queue see an intent's jobs again. Those that it has gone past also need a rewind.
func (r *Runner) letGo(intent string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.taken, func(_ uint64, id string) bool { return id == intent })
}

// rewind has a queue's next round read these lanes again from their bookmarks. With nil, it reads all from their start,
// and so every body that is at the provider. It also reaches the tenants that are kept apart from the queue.
func (r *Runner) rewind(name subjects.Lane, to bookmarks) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, q := range r.queues {
		if q.name.Queue() != name.Queue() {
			continue
		}
		q.rewindAll = q.rewindAll || to == nil
		for lane, seq := range to {
			q.rewindTo.keepEarliest(lane, seq)
		}
	}
}

// sum adds up a figure of the intents that are being watched.
func (r *Runner) sum(figure func(*subjects.Intent) int64) (total int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, intent := range r.intents {
		total += figure(&intent)
	}
	return total
}

// enter acquires a semaphore, and returns the function that releases it.
func enter(ctx context.Context, places chan struct{}) (leave func(), err error) {
	select {
	case places <- struct{}{}:
		return func() { <-places }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (r *Runner) now() time.Time { return r.node.Clock.Now().UTC() }
