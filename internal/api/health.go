package api

import "time"

// Health is the state of an account or an endpoint: "up", "down" or "unknown". Unknown means that it was down,
// and that no call has tried it lately. Since and Reason, an error code, describe that outage.
type Health struct {
	State  string    `json:"state"`
	Since  time.Time `json:"since,omitzero"`
	Reason string    `json:"reason,omitempty"`
	// Failures is set from the first call that fails until one is answered, whatever the State.
	Failures *Failures `json:"failures,omitempty"`
}

// Failures is a run of calls that failed through the provider's fault.
type Failures struct {
	Calls int       `json:"calls"`
	Since time.Time `json:"since"`
	// The rest describe the last of them.
	LastAt    time.Time `json:"last_at"`
	LastError JobError  `json:"last_error"`
	Model     string    `json:"model"`
}

// Hanging counts the open calls to which an endpoint has sent nothing for unusually long. Since is for the oldest.
type Hanging struct {
	Calls int       `json:"calls"`
	Since time.Time `json:"since"`
}

// ProviderHealth is the health of a provider's account, which concerns all its models.
type ProviderHealth struct {
	Name string `json:"name"`
	Health
	// Endpoints are those that the configuration names, and any other that is in trouble.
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
	Hanging       *Hanging  `json:"hanging,omitempty"`
	// Quota names the quota that its calls spend.
	Quota string `json:"quota,omitempty"`
}

// ProbeFeature is the feature under which the call of a Probe is booked.
const ProbeFeature = "probe"

// Probe is the body of POST /v1/probe. Without a Model, it tries the one that failed last.
type Probe struct {
	Provider string `json:"provider"`
	Model    string `json:"model,omitempty"`
}

// Probed is the answer to a Probe. Called is false if no call had failed, so that there was nothing to test.
type Probed struct {
	Probe
	Called bool      `json:"called"`
	Up     bool      `json:"up"`
	Error  *JobError `json:"error,omitempty"`
}
