package subjects

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

const (
	// untestedAfter is how long a probe may be overdue before an outage is no longer known to last.
	untestedAfter = 15 * time.Second
	// endpointLife is how long an endpoint's health is kept after its last change.
	endpointLife = time.Hour
)

// Endpoint is one model at one account, on one service tier. With no Model it stands for the whole account.
type Endpoint struct {
	Provider, Model string
	// Tier is empty for the standard tier.
	Tier string
}

// Account is the account that the endpoint belongs to.
func (e Endpoint) Account() Endpoint { return Endpoint{Provider: e.Provider} }

// Branch names the branch of its quota's queue in which the endpoint's jobs wait while it takes no calls.
func (e Endpoint) Branch() string { return e.Tier + "/" + e.Model }

// key is one token, since the released NATS permissions allow no longer key. A provider's name has no slash.
func (e Endpoint) key() string {
	if e.Model == "" {
		return escape(e.Provider)
	}
	return escape(e.Provider + "/" + e.Branch())
}

func parseEndpoint(name string) Endpoint {
	provider, branch, _ := strings.Cut(name, "/")
	tier, model, _ := strings.Cut(branch, "/")
	return Endpoint{Provider: provider, Model: model, Tier: tier}
}

// Health is what all workers know of one account or one endpoint.
type Health struct {
	// Faults counts consecutive failures that are the provider's fault. Jobs names up to three of the jobs
	// that failed.
	Faults int      `json:"faults,omitempty"`
	Jobs   []string `json:"jobs,omitempty"`
	// FailingSince is when the first of them failed. A worker of the first release drops it, and LastFault.
	FailingSince time.Time `json:"failing_since,omitzero"`
	LastFault    Fault     `json:"last_fault,omitzero"`
	// DownSince is set while it is down. Reason is an error code.
	DownSince time.Time `json:"down_since,omitzero"`
	Reason    string    `json:"reason,omitempty"`
	// NextProbe is when one call may test it again. While Prober is making that call, it is the
	// end of Prober's lease.
	NextProbe time.Time `json:"next_probe,omitzero"`
	Prober    string    `json:"prober,omitempty"`
	Probes    int       `json:"probes,omitempty"`

	// The rest is only for an endpoint.

	// Tenant is set while nearly all the faults were that tenant's. Its requests may be the cause, so the endpoint is
	// down only for that tenant. FaultsOf counts the faults of the first few tenants.
	Tenant   string         `json:"tenant,omitempty"`
	FaultsOf map[string]int `json:"faults_of,omitempty"`
	// ProbedBy is the tenant whose job was the last probe to fail. Its jobs may be the cause, so they wait until
	// OwnProbe, and other tenants' only until NextProbe.
	ProbedBy string    `json:"probed_by,omitempty"`
	OwnProbe time.Time `json:"own_probe,omitzero"`
	// CooldownUntil ends the wait after a refusal that concerns this endpoint alone, as on the flex tier.
	// Throttles counts such waits in a row.
	CooldownUntil time.Time `json:"cooldown_until,omitzero"`
	Throttles     int       `json:"throttles,omitempty"`
	// RefusedSince begins a run of refusals that could be a throttle or a lack of credit.
	RefusedSince time.Time `json:"refused_since,omitzero"`
	// ChangedAt is the time of the last write. It is zero once the endpoint has answered.
	ChangedAt time.Time `json:"changed_at,omitzero"`
}

// Down reports whether the last calls found it down, however long ago that was.
func (h Health) Down() bool { return !h.DownSince.IsZero() }

// HealthState is "up", "down" or "unknown".
type HealthState string

// The states of an account or an endpoint. Unknown means that it was down, and that no call has tried it lately.
const (
	Up      HealthState = "up"
	Down    HealthState = "down"
	Unknown HealthState = "unknown"
)

// State sums the health up.
func (h Health) State(now time.Time) HealthState {
	switch {
	case !h.Down():
		return Up
	case now.Sub(h.NextProbe) > untestedAfter:
		return Unknown
	default:
		return Down
	}
}

// lapsed reports whether an endpoint's health is no longer worth keeping. Nothing announces that its key has expired.
func (h Health) lapsed(now time.Time) bool { return now.Sub(h.ChangedAt) > endpointLife }

// UpdateHealth changes a provider's health by compare-and-set, unless change returns false. After a
// conflict, change is called again.
func (b *Bus) UpdateHealth(ctx context.Context, provider string, change func(*Health) bool) (Health, error) {
	return b.UpdateEndpoint(ctx, Endpoint{Provider: provider}, change)
}

// UpdateEndpoint is UpdateHealth for an account or an endpoint. An endpoint's key expires, since callers can make
// up model names.
func (b *Bus) UpdateEndpoint(ctx context.Context, endpoint Endpoint, change func(*Health) bool) (Health, error) {
	key := quotasPrefix + "health." + endpoint.key()
	for {
		health, revision, err := store.Load[Health](ctx, b.quotas, key)
		if store.IgnoreNotFound(err) != nil {
			return health, err
		}
		changed := change(&health)
		if !changed {
			return health, nil
		}
		header := store.Expecting(revision)
		if endpoint.Model != "" {
			header.Set(jetstream.MsgTTLHeader, strconv.Itoa(int(endpointLife.Seconds())))
		}
		_, err = b.quotas.Publish(ctx, key, format.Encode(&health, nil), header)
		if !errors.Is(err, ErrConflict) {
			return health, err
		}
	}
}
