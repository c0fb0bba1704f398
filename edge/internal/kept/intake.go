package kept

import (
	"context"
	"errors"
	"time"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/subjects"
)

// intakeJob is a job as a service publishes it on NATS: a submission, with what HTTP has headers for.
type intakeJob struct {
	api.Submission
	Feature        string  `json:"feature"`
	Priority       string  `json:"priority"`
	IdempotencyKey string  `json:"idempotency_key"`
	MaxWait        float64 `json:"max_wait"`
	ExpiresIn      float64 `json:"expires_in"`
	Fallback       string  `json:"fallback"`
}

// AdmitFromIntake admits a job from the intake. A refusal becomes its failed outcome; other errors pass,
// and the message comes again.
func (h *Handlers) AdmitFromIntake(ctx context.Context, in subjects.IntakeMessage) error {
	var p intakeJob
	err := web.DecodeStrictly(in.Data, &p)
	seconds := func(s float64) time.Duration { return time.Duration(min(s, web.MaxSeconds) * float64(time.Second)) }
	request := &jobs.Request{
		ID: in.JobID, Tenant: in.Tenant, Feature: p.Feature, Priority: p.Priority, IdempotencyKey: p.IdempotencyKey,
		MaxWait: seconds(p.MaxWait), ExpiresIn: seconds(p.ExpiresIn), NoFallback: p.Fallback == "none",
	}
	fillFrom(request, p.Submission)
	if err == nil && (p.MaxWait < 0 || p.ExpiresIn < 0 || p.Fallback != "" && p.Fallback != "none") {
		err = api.InvalidRequest.Refuse(`max_wait and expires_in cannot be negative, and fallback can only be "none"`)
	}
	if err == nil {
		_, err = h.Jobs.Admit(ctx, request)
	}
	why, refused := errors.AsType[*api.Refusal](err)
	if !refused {
		return err
	}
	if jobs.CheckName("tenant", in.Tenant) != nil || in.Tenant == "" {
		request.Tenant = access.DefaultTenant
	}
	return h.Jobs.Refuse(ctx, request, why)
}
