package config

import "testing"

func TestAnthropicHasNoFlexTier(t *testing.T) {
	const providers = "providers: {a: {api: anthropic}, o: {}}\npools: {both: {members: [{provider: o}, {provider: a}]}}\n"
	for _, target := range []string{"provider: a", "pool: both"} {
		_, err := parse(providers+"models: {m: [{tier: flex, "+target+"}]}", AllRoles, nil)
		wantMistake(t, err, "models.m[0].tier: Anthropic has no flex tier")
	}
}
