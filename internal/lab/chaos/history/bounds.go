package history

import "github.com/sluice-llm/sluice/internal/api"

// capSlack covers the flood's jobs that one edge lets in while the other's count of the queue is still young.
const capSlack = 10

func (c *checker) checkRefusals(job *Job) {
	for _, refusal := range job.Refusals {
		if refusal.Code == "" || refusal.Code == api.Internal.Name {
			c.find(NoReason, "%s got %+v", job, refusal)
		}
		if refusal.Code == api.UnknownJob.Name && job.Accepted != 0 {
			c.find(Lost, "%s was accepted at %v and unknown at %v", job, job.Accepted, refusal.At)
		}
	}
}

// checkBounds wants the flood refused at its cap, and the queue empty once all is over.
func (c *checker) checkBounds() {
	queued := 0
	for _, job := range c.Jobs {
		if job.Kind == Flood && job.Accepted != 0 && len(c.calls[job.Name]) == 0 {
			queued++
		}
	}
	if queued > c.Rules.FloodCap+capSlack {
		c.find(Unbounded, "%d jobs were queued for a tenant that may have %d", queued, c.Rules.FloodCap)
	}
	if len(c.LeftInQueue) > 0 {
		c.find(Unbounded, "messages stayed in the queue: %v", c.LeftInQueue)
	}
}
