package config

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func route(c *Config, model, priority string) string {
	var places []string
	for _, t := range c.Targets(model, priority) {
		places = append(places, t.Provider+":"+t.Model)
	}
	return strings.Join(places, " ")
}

func TestTargets(t *testing.T) {
	c := mustParse(t, sample)
	equal(t, "an urgent call", route(c, "smart", "urgent"), "main:gpt-5 local:qwen")
	equal(t, "a low one", route(c, "smart", "low"), "main:gpt-5")
	equal(t, "the closer pattern", route(c, "gpt-4o", "low"), "main:gpt-4o")
	equal(t, "the same again", route(c, "gpt-4", "low"), "main:gpt-4")
	equal(t, "any other name", route(c, "meta/llama", "low"), "local:meta/llama")
	equal(t, "no name is served", c.Serves(""), false)

	c = mustParse(t, oneProvider+"models: {m: [{provider: main, priorities: [high]}]}")
	equal(t, "a name with no target for the priority", c.Targets("m", "low"), []Target{})
	equal(t, "an unknown name", c.Targets("other", "high"), nil)
}

func TestPatternsAgreeWithRegularExpressions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`[ab*]{0,3}\*[ab*]{0,3}`).Draw(t, "pattern")
		name := rapid.StringMatching(`[ab/]{0,6}`).Draw(t, "name")
		want := regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", ".*") + "$").MatchString(name)
		if matches(pattern, name) != want {
			t.Fatalf("want %v", want)
		}
	})
}

func TestModelsLeftOut(t *testing.T) {
	equal(t, "one provider", route(mustParse(t, oneProvider), "any", "low"), "main:any")
	c := mustParse(t, "providers: {b: {models: {x: {}, y: {}}}, a: {models: {x: {}}}}")
	equal(t, "a shared name", route(c, "x", "low"), "a:x b:x")
	equal(t, "a listed name", route(c, "y", "low"), "b:y")
	equal(t, "another name is served", c.Serves("z"), false)
}

func TestConfigurationsWithoutAFile(t *testing.T) {
	for keys, want := range map[string]string{
		"OPENAI_API_KEY":                   "openai:claude-x openai:gpt-5",
		"ANTHROPIC_API_KEY":                "anthropic:claude-x anthropic:gpt-5",
		"OPENAI_API_KEY ANTHROPIC_API_KEY": "anthropic:claude-x openai:gpt-5",
	} {
		env := map[string]string{"OPENAI_BASE_URL": "http://127.0.0.1:8080/v1"}
		for name := range strings.FieldsSeq(keys) {
			env[name] = "k"
		}
		c, _ := FromEnvironment(lookup(env))
		equal(t, keys, route(c, "claude-x", "low")+" "+route(c, "gpt-5", "low"), want)
		for name, p := range c.Providers {
			equal(t, "base_url", p.BaseURL, vendorURLs[name])
		}
	}
	_, found := FromEnvironment(lookup(map[string]string{"OPENAI_API_KEY": ""}))
	equal(t, "an empty key counts", found, false)

	simulated := ForSimulated("http://127.0.0.1:1/v1")
	equal(t, "what is served", []bool{simulated.Serves("simulated"), simulated.Serves("gpt-5")}, []bool{true, false})

	upstream, err := forUpstream("http://127.0.0.1:1/v1", "k", Limits{RPM: 60})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "the upstream's route", route(upstream, "any", "low"), "upstream:any")
	equal(t, "its quotas", upstream.FixedQuotas(), []string{"upstream"})
}

func TestAStarInATargetsModelStandsForWhatTheNamesStarMatched(t *testing.T) {
	c := &Config{Models: map[string][]Target{"vendor/*": {{Provider: "main", Model: "*"}}, "fast-*": {{Provider: "main", Model: "gpt-*-mini"}}}}
	equal(t, "without its prefix", route(c, "vendor/org/large", "low"), "main:org/large")
	equal(t, "in the middle", route(c, "fast-5", "low"), "main:gpt-5-mini")
	equal(t, "listed", c.Lists("main", "large"), true)
	equal(t, "listed elsewhere", c.Lists("other", "large"), false)
	equal(t, "fixed quotas", len(c.FixedQuotas()), 0)
}
