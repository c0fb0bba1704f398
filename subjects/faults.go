package subjects

import "time"

// Fault is a call that failed, for which the provider is to blame.
type Fault struct {
	At time.Time `json:"at"`
	// Code and Message are Sluice's own, and hold no text of the provider's.
	Code    string `json:"code"`
	Message string `json:"message"`
	// Model and Route say what the call asked for, so that a probe can ask for the same.
	Model string `json:"model,omitempty"`
	Route string `json:"route,omitempty"`
}

// Hanging sums up one worker's calls to an endpoint that has sent them nothing for unusually long.
type Hanging struct {
	Endpoint Endpoint      `json:"endpoint"`
	Calls    int           `json:"calls"`
	Longest  time.Duration `json:"longest_ns"`
}

// LastFault returns the latest fault that no answer has followed, at an endpoint or its account. For an account, it
// looks at all its endpoints on the standard tier. The Fault is empty if a worker of the first release saw it.
func (c *Controls) LastFault(at Endpoint) (last Fault, found bool) {
	consider := func(health Health) {
		if (health.Faults > 0 || health.Down()) && !health.LastFault.At.Before(last.At) {
			last, found = health.LastFault, true
		}
	}
	consider(c.Health[at.Provider])
	for endpoint, health := range c.Endpoints {
		if endpoint == at || at.Model == "" && endpoint.Provider == at.Provider && endpoint.Tier == "" {
			consider(health)
		}
	}
	return last, found
}
