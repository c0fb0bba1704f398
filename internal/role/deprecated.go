package role

import (
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
)

// deprecatedFields are exported names of the release, since edge.Edge and workers.Worker embed Env.
type deprecatedFields struct {
	// Deprecated: Config does not follow a reload. Use Settings.
	Config *config.Config
	// Deprecated: Use Jobs.
	Desk *Desk
}

// Desk is the release's name for jobs.Service.
type Desk struct{ *jobs.Service }

// WithDeprecated fills in the deprecated fields from those that replace them.
func WithDeprecated(env Env) Env {
	env.deprecatedFields = deprecatedFields{env.Settings.Current(), &Desk{env.Jobs}}
	return env
}
