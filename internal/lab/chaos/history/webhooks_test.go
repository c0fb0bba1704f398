package history

import "testing"

// announcedStory has an event for each outcome. The first job's was refused once, and then accepted twice.
func announcedStory() story {
	s := goodStory()
	s.Webhooks = &Webhooks{}
	for _, outcome := range s.Outcomes {
		s.Webhooks.Deliveries = append(s.Webhooks.Deliveries, Delivery{Event: "msg_" + outcome.ID, JobID: outcome.ID, Status: outcome.Status, Accepted: true})
	}
	first := s.Webhooks.Deliveries[kept]
	s.Webhooks.Deliveries = append(s.Webhooks.Deliveries, first, first)
	s.Webhooks.Deliveries[kept].Accepted = false
	return s
}

func TestEventsMayBeRefusedAndRepeated(t *testing.T) {
	if verdict := Check(announcedStory().History); len(verdict.Findings) > 0 || verdict.Events != 82 || verdict.RepeatedEvents != 1 {
		t.Errorf("got %+v", verdict)
	}
}

func TestEachBreachOfTheWebhooksIsFound(t *testing.T) {
	for name, test := range map[string]struct {
		want   Breach
		change func(story)
	}{
		"none came":      {MissedEvent, func(s story) { s.Webhooks.Deliveries = nil }},
		"never accepted": {MissedEvent, func(s story) { s.Webhooks.Deliveries[keptStream].Accepted = false }},
		"another id":     {WrongEvent, func(s story) { s.Webhooks.Deliveries[kept].Event = "msg_other" }},
		"another status": {WrongEvent, func(s story) { s.Webhooks.Deliveries[keptStream].Status = "failed" }},
		"no such job":    {WrongEvent, func(s story) { s.Webhooks.Deliveries[kept].JobID = "job_other" }},
		"a batch's line": {WrongEvent, func(s story) { s.Jobs[kept].Kind = BatchLine }},
	} {
		s := announcedStory()
		test.change(s)
		if verdict := Check(s.History); verdict.Count(test.want) == 0 {
			t.Errorf("%s: found %v", name, verdict.Findings)
		}
	}
}
