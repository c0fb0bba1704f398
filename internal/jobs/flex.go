package jobs

import (
	"cmp"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
	"github.com/sluice-llm/sluice/subjects"
)

// askForFlex has a flex target set its tier in the body, and pass on a job that the tier does not take. On a route that
// has no service tiers it becomes a standard target, since the provider would refuse the field.
func askForFlex(target *subjects.Target, route wire.Endpoint) {
	if route != wire.Chat && route != wire.Responses && route != wire.Messages {
		target.Tier = ""
		return
	}
	target.Set = string(rawjson.Merged([]byte(cmp.Or(target.Set, "{}")), `{"service_tier":"`+config.FlexTier+`"}`))
	target.FallbackOn = target.FallbackOn.With(config.TierRefused)
}
