package role

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

// deprecatedFields are exported names of the release, since edge.Edge and workers.Worker embed Env.
type deprecatedFields struct {
	// Deprecated: Config does not follow a reload. Use Settings.
	Config *config.Config
	// Deprecated: Use Jobs.
	Desk *Desk
}

// Desk is the release's name for jobs.Service.
type Desk struct {
	*jobs.Service
	settings *config.Live
}

// Deprecated: Use lifecycle.Ending.
func (d *Desk) Ending(job *subjects.Job, why *api.Refusal, inCall bool) subjects.Ending {
	return lifecycle.Ending(d.settings.Current(), job, why, inCall, time.Now())
}

// Deprecated: Use lifecycle.Price.
func (d *Desk) Price(ending *subjects.Ending) { lifecycle.Price(d.settings.Current(), ending) }

// Deprecated: Use config.Config.RunsAt.
func (d *Desk) RunsAt(priority string) string { return d.settings.Current().RunsAt(priority).Name }

// Deprecated: Use jobs.CheckPriority.
func (d *Desk) CheckPriority(name string) error {
	return jobs.CheckPriority(d.settings.Current(), name)
}

// Deprecated: Use jobs.TooLarge.
func (d *Desk) TooLarge() *api.Refusal { return jobs.TooLarge(d.settings.Current()) }

// Deprecated: Use QueueIfComplete.
func (d *Desk) Release(ctx context.Context, record *subjects.Record) ([]string, error) {
	return d.QueueIfComplete(ctx, record)
}

// WithDeprecated fills in the deprecated fields from those that replace them.
func WithDeprecated(env Env) Env {
	env.deprecatedFields = deprecatedFields{env.Settings.Current(), &Desk{env.Jobs, env.Settings}}
	return env
}
