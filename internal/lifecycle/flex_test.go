package lifecycle

import (
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

func TestOnlyAFlexTargetsMaxWaitKeepsAJobThroughALongCooldown(t *testing.T) {
	for target, want := range map[subjects.Target]Action{
		{Tier: config.FlexTier, MaxWait: time.Hour}: Wait,
		{Tier: config.FlexTier}:                     Move,
		{MaxWait: time.Hour}:                        Move,
	} {
		job := &subjects.Job{Targets: []subjects.Target{target, {}}, Progress: subjects.Progress{QueuedAt: queuedAt}}
		if got := Next(job, Throttled{For: time.Minute}, config.Retry{FallbackAfter: time.Second}, now).Action; got != want {
			t.Errorf("%+v: got the action %d, want %d", target, got, want)
		}
	}
}
