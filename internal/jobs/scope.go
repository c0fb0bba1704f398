package jobs

import (
	"cmp"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

// Scopes are the models that a caller may use: those that both its key and its tenant's plan allow.
type Scopes struct{ key, plan *config.Scope }

// Scopes returns those of a key, which may be nil, for a tenant's work.
func (s *Service) Scopes(key *config.Scope, tenant string) Scopes {
	return Scopes{key, s.Plans.Of(tenant).Models}
}

// Allow reports whether a model's name is in both scopes.
func (s Scopes) Allow(model string) bool { return s.key.Allows(model) && s.plan.Allows(model) }

// Check refuses a model's name that is outside a scope.
func (s Scopes) Check(model string) error {
	if s.Allow(model) {
		return nil
	}
	who := "this key"
	if s.key.Allows(model) {
		who = "the tenant's plan"
	}
	return api.ForbiddenModel.Refuse("%s may not use the model %.200q; GET /v1/models lists those that it may", who, model).About("model")
}

// CheckBody is for a request that is admitted later, without its key. It refuses one whose model cannot be told.
func (s Scopes) CheckBody(endpoint string, body []byte) error {
	if s == (Scopes{}) {
		return nil
	}
	defer takeCore(len(body))()
	summary, err := wire.Inspect(wire.Endpoint(endpoint), body)
	if err != nil {
		return asRefusal(err)
	}
	return s.checkRequest(summary.Model, &Request{Body: body})
}

// checkRequest checks every model that a request names.
func (s Scopes) checkRequest(model string, request *Request) error {
	if s == (Scopes{}) {
		return nil
	}
	err := s.Check(model)
	for _, other := range wire.OtherModels(request.Query, request.Body) {
		if err == nil && usesInput(other, request.Inputs) {
			return api.ForbiddenModel.Refuse("a model's name cannot come from an input, since the key or the plan limits the models").About("model")
		}
		err = cmp.Or(err, s.Check(other))
	}
	return err
}
