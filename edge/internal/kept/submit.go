package kept

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"
	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
	"github.com/sluice-llm/sluice/subjects"
)

func (h *Handlers) SubmitJob(c *web.Ctx, who access.Caller) error {
	request, err := who.NewJob(c, h.Jobs)
	if err != nil {
		return err
	}
	body, err := c.ReadPrompt(web.EnvelopeRoom)
	if err != nil {
		return err
	}
	submission, err := decodeSubmission(body)
	if err != nil {
		return err
	}
	fillFrom(request, submission)
	var endSpan func(int)
	request.Header, endSpan = h.Tracer.Request("/v1/jobs", request.Header)
	record, err := h.Jobs.Admit(h.Stages.Running, request)
	if err != nil {
		endSpan(jobs.Explain(err).Code.Status)
		return err
	}
	endSpan(fiber.StatusAccepted)
	c.ReleaseBody()
	if request.IdempotencyKey == "" { // otherwise another edge may have made the job
		h.admitted.add(&record.Label)
	}
	return h.replyAccepted(c, record)
}

// decodeSubmission leaves a large prompt where it is, since the decoder would copy it three times.
func decodeSubmission(text []byte) (submission api.Submission, err error) {
	var prompt gjson.Result
	if len(text) > web.EnvelopeRoom && rawjson.Valid(text) {
		prompt = rawjson.View(text).Get("body")
	}
	start, end := prompt.Index, prompt.Index+len(prompt.Raw)
	if !prompt.IsObject() || string(text[start:end]) != prompt.Raw {
		err = web.DecodeStrictly(text, &submission)
		return submission, err
	}
	// A second field of that name, in whatever case, takes the first one's place in the decoder.
	mark := []byte(strconv.Quote(rand.Text()))
	err = web.DecodeStrictly(slices.Concat(text[:start], mark, text[end:]), &submission)
	if bytes.Equal(submission.Body, mark) {
		submission.Body = text[start:end:end]
	}
	return submission, err
}

func fillFrom(request *jobs.Request, submission api.Submission) {
	request.Endpoint, request.Query, _ = strings.Cut(submission.URL, "?")
	request.Body, request.Metadata, request.Inputs = submission.Body, submission.Metadata, submission.Inputs
}

func (h *Handlers) replyAccepted(c *web.Ctx, record *subjects.Record) error {
	job := entry{record: record}.view()
	if record.Order != 0 { // the job existed already, so it may have started or ended
		found, err := h.lookUp(record.ID, record.Tenant)
		if err == nil {
			job, err = h.describe(c, found)
		}
		if err != nil {
			return err
		}
	}
	job.Token = h.Token(job.ID)
	c.Set(api.HeaderJobID, job.ID)
	c.Location("/v1/jobs/" + job.ID)
	return c.Status(fiber.StatusAccepted).JSON(job)
}

// intakeJob is a job as a service publishes it on NATS: a submission, with what HTTP has headers for.
type intakeJob struct {
	api.Submission
	Feature        string  `json:"feature"`
	Priority       string  `json:"priority"`
	IdempotencyKey string  `json:"idempotency_key"`
	MaxWait        float64 `json:"max_wait"`
	ExpiresIn      float64 `json:"expires_in"`
	Fallback       string  `json:"fallback"`
	Session        string  `json:"session"`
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
		Session: jobs.Session{Name: p.Session},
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
