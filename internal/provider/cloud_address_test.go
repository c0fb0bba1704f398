package provider

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

func TestACloudsUsualAddressIsEnough(t *testing.T) {
	t.Setenv("GOOGLE_CLOUD_PROJECT", "p")
	t.Setenv("GOOGLE_CLOUD_LOCATION", "asia-east1")
	t.Setenv("ANTHROPIC_VERTEX_PROJECT_ID", "")
	t.Setenv("CLOUD_ML_REGION", "")
	const claude, gemini, place = "/publishers/anthropic/models/m:rawPredict", "/endpoints/openapi/chat/completions", "/v1/projects/q/locations/l"
	// Each key is api, auth and base_url. Each value is the path, and then the scope or what is signed for.
	for settings, want := range map[string]string{
		"azure entra https://r.openai.azure.com":                                 "/openai/v1/chat/completions https://cognitiveservices.azure.com/.default",
		"azure entra https://r.openai.azure.us":                                  "/openai/v1/chat/completions https://cognitiveservices.azure.us/.default",
		"openai entra https://r.services.ai.azure.com/api/projects/p/openai/v1":  "/api/projects/p/openai/v1/chat/completions https://ai.azure.com/.default",
		"anthropic entra https://r.services.ai.azure.com":                        "/anthropic/v1/messages https://ai.azure.com/.default",
		"anthropic entra https://r.services.ai.azure.com/anthropic/":             "/anthropic/v1/messages https://ai.azure.com/.default",
		"anthropic google https://us-east5-aiplatform.googleapis.com":            "/v1/projects/p/locations/us-east5" + claude,
		"anthropic google https://aiplatform.googleapis.com/v1":                  "/v1/projects/p/locations/global" + claude,
		"anthropic google https://aiplatform.eu.rep.googleapis.com/v1/":          "/v1/projects/p/locations/eu" + claude,
		"anthropic google http://proxy":                                          "/v1/projects/p/locations/asia-east1" + claude,
		"anthropic google http://proxy" + place + "/publishers/anthropic/models": place + claude,
		"anthropic key http://proxy" + place:                                     place + claude,
		"openai google http://proxy" + place:                                     place + gemini,
		"openai google http://proxy" + place + "/endpoints/openapi":              place + gemini,
		"openai google http://proxy" + place + "/endpoints/123":                  place + "/endpoints/123/chat/completions",
		"openai key https://aiplatform.googleapis.com" + place + "/endpoints/1":  place + "/endpoints/1/chat/completions",
		"anthropic key https://bedrock-runtime.us-east-1.amazonaws.com":          "/model/m/invoke us-east-1/bedrock",
		"anthropic aws https://bedrock-runtime-fips.us-gov-west-1.amazonaws.com": "/model/m/invoke us-gov-west-1/bedrock",
		"anthropic aws https://v.bedrock-runtime.eu-west-1.vpce.amazonaws.com":   "/model/m/invoke eu-west-1/bedrock",
		"anthropic aws https://bedrock-mantle.us-east-1.api.aws":                 "/anthropic/v1/messages us-east-1/bedrock-mantle",
		"anthropic aws http://proxy/anthropic/v1":                                "/anthropic/v1/messages /bedrock-mantle",
		"anthropic aws http://proxy":                                             "/model/m/invoke /bedrock",
		"anthropic key http://proxy/model":                                       "/model/m/invoke /bedrock",
		"anthropic key http://proxy":                                             "/v1/messages",
		"openai aws https://bedrock-mantle.us-east-1.api.aws/openai/v1":          "/openai/v1/chat/completions us-east-1/bedrock-mantle",
		"openai aws https://bedrock-runtime.us-east-1.amazonaws.com":             "/openai/v1/chat/completions us-east-1/bedrock",
		"openai aws http://proxy/openai/v1":                                      "/openai/v1/chat/completions /bedrock",
		"openai aws http://proxy/v1":                                             "/v1/chat/completions /bedrock-mantle",
	} {
		var p config.Provider
		_, _ = fmt.Sscan(settings, &p.API, &p.Auth, &p.BaseURL)
		at, err := newAddress(p)
		if err != nil {
			t.Fatalf("%s: %v", settings, err)
		}
		exchange := wire.Exchange{Endpoint: wire.Endpoint(either(p.API == "anthropic", string(wire.Messages), string(wire.Chat)))}
		location, err := at.locate(&exchange, Call{Model: "m"})
		if err != nil {
			t.Fatalf("%s: %v", settings, err)
		}
		got := location.RequestURI() + map[cloud]string{azure: " " + at.entraScope(), bedrock: " " + at.region + "/" + at.service}[at.cloud]
		if got != want {
			t.Errorf("%s: got %s, want %s", settings, got, want)
		}
	}

	t.Setenv("GOOGLE_CLOUD_LOCATION", "")
	if _, err := newAddress(config.Provider{Auth: config.AuthGoogle, BaseURL: "http://proxy"}); err == nil || !strings.Contains(err.Error(), "/locations/") {
		t.Errorf("with no location: %v", err)
	}
}

func TestACallersModelCannotChangeTheRoute(t *testing.T) {
	for _, base := range []string{vertexBase, invokeBase} {
		client := claudeAt(base).serve(t, reply(500, ""))
		for _, model := range []string{"..", "a/../../b", "a?b", "a#b", "a%2Fb", "a b", `a\b`, "/a"} {
			call := Call{Endpoint: wire.Messages, Body: fmt.Appendf(nil, `{"model":%q,"messages":[]}`, model)}
			wantVerdict(t, client.Do(t.Context(), call, nil), Rejected, wire.CodeInvalidRequest)
		}
	}
}
