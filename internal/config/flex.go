package config

import "slices"

const (
	// FlexTier is the tier of a target whose calls ask for the provider's cheaper and slower service.
	FlexTier = "flex"
	// TierRefused is the rejection of a call for the tier that its target asked for. It always moves a job on.
	TierRefused = "tier"
)

func (v *validator) checkFlex(at keyPath, t Target) {
	if slices.ContainsFunc(v.Members(t), func(m Member) bool { return v.Providers[m.Provider].API == apiAnthropic }) {
		v.add(at.to("tier"), "Anthropic has no flex tier; its half price is tier: batch")
	}
}
