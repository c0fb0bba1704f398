package call

import (
	"cmp"
	"net/http"

	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/subjects"
)

// noteCall adds the call to the job's steps. If the job goes on, what the call used is charged there, since the job's
// ending has only its last call's usage.
func (c *Call) noteCall(result *provider.Result, goesOn bool) {
	header, status := result.Header, result.Status
	if c.streamed {
		header, status = c.streamHeader, http.StatusOK
	}
	step := subjects.Step{
		StatusCode: status, ErrorCode: result.Code, Dropped: header[provider.HeaderDropped],
		RequestID:  cmp.Or(header["x-request-id"], header["request-id"], header["apim-request-id"], header["x-amzn-requestid"]),
		DurationMS: max(0, c.endedAt.Sub(c.startedAt).Milliseconds()),
	}
	if goesOn && result.Usage.Input+result.Usage.Output > 0 {
		step.Usage = new(c.endingWith(*result).Usage)
	}
	c.job.Steps = lifecycle.WithStep(c.job, step, c.startedAt)
}
