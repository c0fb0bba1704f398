package kept

import (
	"errors"

	"github.com/sluice-llm/sluice/edge/internal/relay"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/subjects"
)

// answerCopies allows for the two copies that are made when an answer is put into a job's JSON.
const answerCopies = 3

func (h *Handlers) openAnswer(outcome *subjects.Outcome) (subjects.Content, error) {
	content, err := h.Bus.OpenAnswer(h.Stages.Running, outcome.Response)
	return content, asErased(err)
}

// loadAnswer reads all of an answer, after reserve has found room for it.
func (h *Handlers) loadAnswer(outcome *subjects.Outcome, reserve func(size int64) error) ([]byte, error) {
	content, err := h.openAnswer(outcome)
	if err == nil {
		err = reserve(content.Size)
	}
	if err != nil {
		return nil, err
	}
	body, err := content.Bytes()
	return body, asErased(err)
}

// answerOf is loadAnswer for the reply to c.
func (h *Handlers) answerOf(c *web.Ctx, outcome *subjects.Outcome) ([]byte, error) {
	c.Tenant = outcome.Tenant
	return h.loadAnswer(outcome, func(size int64) error { return c.ReserveAnswer(answerCopies * size) })
}

// sendAnswer streams the answer of a job that succeeded. A provider's error is loaded, to see whether it is JSON.
func (h *Handlers) sendAnswer(c *web.Ctx, outcome *subjects.Outcome) error {
	if outcome.Error != nil {
		body, err := h.answerOf(c, outcome)
		if err != nil {
			return err
		}
		return relay.SendWhole(c, &outcome.Ending, body)
	}
	content, err := h.openAnswer(outcome)
	if err != nil {
		return err
	}
	c.Tenant = outcome.Tenant
	return asErased(relay.SendStored(c, &outcome.Ending, content))
}

func asErased(err error) error {
	if errors.Is(err, subjects.ErrNotFound) {
		return relay.ErrErased
	}
	return err
}
