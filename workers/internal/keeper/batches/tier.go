package batches

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/subjects"
)

// feedingGap is how long after its last line a batch still counts as adding more.
const feedingGap = 3 * time.Second

// Feeding reports whether a batch is still adding jobs for a "provider/model" on the batch tier. They should go out together.
func (r *Runner) Feeding(queue string) (found bool) {
	r.fed.Range(func(key, at any) bool {
		if time.Since(at.(time.Time)) > feedingGap {
			r.fed.Delete(key)
		} else if key.(feed).queue == queue {
			found = true
		}
		return !found
	})
	return found
}

// feed is a batch, and a queue on the batch tier that it adds to.
type feed struct{ batch, queue string }

// noteStarted takes note of a line's job for Feeding.
func (r *Runner) noteStarted(batch *subjects.Batch, index int, job *subjects.Job) {
	if !job.Batched() {
		return
	}
	key := feed{batch.ID, job.Lane().Quota}
	if index+1 < batch.Lines() {
		r.fed.Store(key, time.Now())
	} else {
		r.fed.Delete(key)
	}
}

// goesToBatchTier reports whether the last line that was started went there. Such a batch is not held to the window, since
// its jobs end only once the provider has had them all.
func (r *Runner) goesToBatchTier(ctx context.Context, batch *subjects.Batch, state subjects.BatchState) bool {
	record, err := r.Bus.Record(ctx, batch.JobID(state.Started-1), "")
	return err == nil && record.Batched()
}
