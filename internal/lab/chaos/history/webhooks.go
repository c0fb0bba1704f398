package history

import "github.com/sluice-llm/sluice/internal/api"

// Webhooks is what the receiver got, in a run that has one. It takes only requests whose signature is right.
type Webhooks struct {
	Deliveries []Delivery
}

// Delivery is one try of a job.ended event.
type Delivery struct {
	// Event is its webhook-id.
	Event, JobID string
	Status       api.JobStatus
	Accepted     bool
}

// checkWebhooks wants an accepted event for every stored outcome but a batch line's, under one id and with its status.
func (c *checker) checkWebhooks() {
	if c.Webhooks == nil {
		return
	}
	isLine := map[string]bool{}
	for _, job := range c.Jobs {
		isLine[job.Name] = job.Kind == BatchLine
	}
	tries := groupBy(c.Webhooks.Deliveries, func(d Delivery) string { return d.JobID })
	for _, outcome := range c.Outcomes {
		accepted := 0
		for _, try := range tries[outcome.ID] {
			if isLine[outcome.Name] || try.Status != outcome.Status || try.Event != tries[outcome.ID][0].Event {
				c.find(WrongEvent, "%s (%s) is stored as %s, and had the events %v", outcome.Name, outcome.ID, outcome.Status, tries[outcome.ID])
				break
			}
			if try.Accepted {
				accepted++
			}
		}
		delete(tries, outcome.ID)
		if accepted > 0 {
			c.verdict.Events++
			c.verdict.RepeatedEvents += accepted - 1
		} else if !isLine[outcome.Name] {
			c.find(MissedEvent, "%s (%s) ended at %v, and the webhook has not accepted its event", outcome.Name, outcome.ID, outcome.At)
		}
	}
	for id := range tries {
		c.find(WrongEvent, "%s had an event, and has no outcome", id)
	}
}
