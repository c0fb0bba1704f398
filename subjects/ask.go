package subjects

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects/internal/format"
)

// Question is a call to a provider that is not queued. An edge has no provider keys, so it asks a worker.
type Question struct {
	// Provider can name a pool, unless Endpoint is empty.
	Provider string `json:"provider"`
	// Endpoint is empty to ask for the provider's models.
	Endpoint string `json:"endpoint,omitempty"`
	// Method is set to read or delete a stored response. Endpoint is then its path.
	Method      string            `json:"method,omitempty"`
	Model       string            `json:"model,omitempty"`
	Query       string            `json:"query,omitempty"`
	Header      map[string]string `json:"header,omitempty"`
	InputTokens int               `json:"input_tokens,omitempty"`
	// Probe asks that the result be written into the provider's health, and that its usage be booked.
	Probe bool `json:"probe,omitempty"`
	// Tenant is whose share of memory the body takes.
	Tenant string `json:"tenant,omitempty"`
	Payload
}

// Reply answers a Question, with Models, or with a StatusCode and a Body, or with an Error.
type Reply struct {
	Models     []string      `json:"models,omitempty"`
	StatusCode int           `json:"status_code,omitempty"`
	Error      *api.JobError `json:"error,omitempty"`
	Body       []byte        `json:"-"`
	// Provider is the one that sent the Body. A worker of the first release leaves it out.
	Provider string `json:"provider,omitempty"`
	// Offloaded takes the place of a large Body. Whoever asked deletes its blob.
	Offloaded *Payload `json:"offloaded,omitempty"`
}

// Ask has one worker answer a question.
func (b *Bus) Ask(ctx context.Context, question Question) (Reply, error) {
	var reply Reply
	if err := b.OffloadBody(ctx, Owner{ID: NewID("ask")}, &question.Payload); err != nil {
		return reply, err
	}
	defer b.DeleteBlob(context.WithoutCancel(ctx), question.Blob) //nolint:errcheck // the keeper sweeps what is left
	msg, err := b.conn.Out.RequestWithContext(ctx, askSubject, format.Encode(&question, question.Body))
	if errors.Is(err, nats.ErrNoResponders) {
		return reply, ErrNoWorkers
	} else if err != nil {
		return reply, errors.Join(ErrUnavailable, err)
	}
	reply.Body, err = format.Decode(msg.Data, &reply)
	return reply, err
}

// maxQuestions bounds the questions that one worker has open. More wait in the subscription.
const maxQuestions = 64

// OnQuestion has answer reply to questions, until stop is called.
func (b *Bus) OnQuestion(answer func(Question) Reply) (stop func(), err error) {
	open := make(chan struct{}, maxQuestions)
	return b.listen(askSubject, workersGroup, func(msg *nats.Msg) {
		var question Question
		var err error
		question.Body, err = format.Decode(msg.Data, &question)
		if err != nil {
			return
		}
		open <- struct{}{}
		go func() {
			defer func() { <-open }()
			reply := answer(question)
			_ = b.send(msg.Reply, "", &reply, reply.Body)
		}()
	})
}
