package config

import "testing"

func TestMistakesOnTheBatchTierAreNamed(t *testing.T) {
	const onTier = "\nmodels: {m: [{provider: a, tier: batch}]}"
	for text, want := range map[string]string{
		"providers: {a: {}}\nmodels: {m: [{provider: a, tier: cheap}]}":                                     "models.m[0].tier: must be ",
		"providers: {a: {}}\npools: {p: {members: [{provider: a}]}}\nmodels: {m: [{pool: p, tier: batch}]}": "needs a provider, not a pool",
		"providers: {a: {api: anthropic, dialects: [chat]}}" + onTier:                                       "take only messages",
		"providers: {a: {auth: aws, base_url: 'http://127.0.0.1'}}" + onTier:                                "Vertex AI and Bedrock",
		"providers: {a: {batch: {poll: -1s}}}":                                                              "providers.a.batch.poll",
		"providers: {a: {batch: {max_lines: 100001}}}":                                                      "at most 100000",
	} {
		_, err := parse(text, AllRoles, nil)
		wantMistake(t, err, want)
	}
}
