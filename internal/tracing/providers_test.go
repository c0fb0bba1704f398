package tracing

import (
	"testing"

	"github.com/sluice-llm/sluice/internal/config"
)

func TestAProviderHasTheConventionsName(t *testing.T) {
	for want, provider := range map[string]config.Provider{
		"openai":          {BaseURL: "http://127.0.0.1:8000/v1"},
		"anthropic":       {API: "anthropic", BaseURL: "https://api.anthropic.com"},
		"azure.ai.openai": {API: "azure", BaseURL: "https://proxy.example"},
		"aws.bedrock":     {API: "anthropic", BaseURL: "https://bedrock-runtime.us-east-1.amazonaws.com"},
		"gcp.vertex_ai":   {API: "anthropic", BaseURL: "https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5"},
		"gcp.gemini":      {BaseURL: "https://generativelanguage.googleapis.com/v1beta/openai"},
		"mistral_ai":      {BaseURL: "https://api.mistral.ai/v1"},
	} {
		if got := vendorOf(provider).Value.AsString(); got != want {
			t.Errorf("%s is %q, want %q", provider.BaseURL, got, want)
		}
	}
}
