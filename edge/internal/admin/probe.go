package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

const probeTimeout = 30 * time.Second

// Probe has a worker test an account or an endpoint whose last call failed. If the last call was answered, it makes none.
func (h *Handlers) Probe(c *web.Ctx, _ access.Caller) error {
	var probe api.Probe
	if err := c.ReadJSON(&probe); err != nil {
		return err
	}
	if _, known := c.Config.Providers[probe.Provider]; !known {
		return api.InvalidRequest.Refuse("unknown provider %.64q", probe.Provider).About("provider")
	}
	if err := h.Cluster.Controls.Refresh(h.Stages.Running); err != nil {
		return err
	}
	fault, failing := h.Cluster.Controls.Current().LastFault(subjects.Endpoint{Provider: probe.Provider, Model: probe.Model})
	if !failing {
		return c.JSON(api.Probed{Probe: probe, Up: true})
	}
	probe.Model = cmp.Or(probe.Model, fault.Model)
	if probe.Model == "" { // a worker of the first release does not note it
		return api.InvalidRequest.Refuse("name the model to try").About("model")
	}
	ctx, cancel := context.WithTimeout(h.Stages.Grace, probeTimeout)
	defer cancel()
	route, body := smallCall(wire.Endpoint(fault.Route), probe.Model)
	reply, err := h.Bus.Ask(ctx, subjects.Question{
		Probe: true, Provider: probe.Provider, Model: probe.Model, Endpoint: string(route), Tenant: access.DefaultTenant, Payload: subjects.Payload{Body: body},
	})
	if err == nil {
		err = h.Cluster.Controls.Refresh(h.Stages.Running)
	}
	return c.JSONOrError(api.Probed{Probe: probe, Called: true, Up: reply.Error == nil && reply.StatusCode < 500, Error: reply.Error}, err)
}

// smallCall is the cheapest request for a model that serves that route. Any chat model can be asked in Messages, whose
// translation knows what each server calls max_tokens.
func smallCall(failed wire.Endpoint, model string) (wire.Endpoint, []byte) {
	name, _ := json.Marshal(model) // a string cannot fail
	switch failed {
	case wire.Embeddings:
		return failed, fmt.Appendf(nil, `{"model":%s,"input":"Hello"}`, name)
	case wire.Completions:
		return failed, fmt.Appendf(nil, `{"model":%s,"prompt":"Hello","max_tokens":16}`, name)
	default:
		return wire.Messages, fmt.Appendf(nil, `{"model":%s,"messages":[{"role":"user","content":"Hello"}],"max_tokens":16}`, name)
	}
}
