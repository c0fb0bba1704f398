package api

import "time"

// Health is the state of an account or an endpoint: "up", "down" or "unknown". Unknown means that it was down,
// and that no call has tried it lately. Since and Reason, an error code, describe that outage.
type Health struct {
	State  string    `json:"state"`
	Since  time.Time `json:"since,omitzero"`
	Reason string    `json:"reason,omitempty"`
}

// ProviderHealth is the health of a provider's account, which concerns all its models.
type ProviderHealth struct {
	Name string `json:"name"`
	Health
	// Endpoints are those that the configuration names, and any other that is not up or is cooling down.
	Endpoints []EndpointHealth `json:"endpoints"`
}

// EndpointHealth is the health of one model at one account, on one tier. It says nothing of the account's.
type EndpointHealth struct {
	Model string `json:"model"`
	// Tier is empty for the standard tier.
	Tier string `json:"tier,omitempty"`
	Health
	// Tenant is set if the endpoint is down for that tenant alone, since no other has failed there.
	Tenant        string    `json:"tenant,omitempty"`
	CooldownUntil time.Time `json:"cooldown_until,omitzero"`
}
