package tracing

import (
	"net/url"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

// vendors has the convention's names by the end of a host's name.
var vendors = map[string]attribute.KeyValue{
	".openai.azure.com":                 semconv.GenAIProviderNameAzureAIOpenAI,
	".services.ai.azure.com":            semconv.GenAIProviderNameAzureAIInference,
	"aiplatform.googleapis.com":         semconv.GenAIProviderNameGCPVertexAI,
	".rep.googleapis.com":               semconv.GenAIProviderNameGCPVertexAI,
	"generativelanguage.googleapis.com": semconv.GenAIProviderNameGCPGemini,
	".cohere.ai":                        semconv.GenAIProviderNameCohere,
	".deepseek.com":                     semconv.GenAIProviderNameDeepseek,
	".groq.com":                         semconv.GenAIProviderNameGroq,
	".mistral.ai":                       semconv.GenAIProviderNameMistralAI,
	".perplexity.ai":                    semconv.GenAIProviderNamePerplexity,
	".x.ai":                             semconv.GenAIProviderNameXAI,
}

// vendorOf returns gen_ai.provider.name. A server at an unknown host goes by the API that it speaks.
func vendorOf(p config.Provider) attribute.KeyValue {
	var host string
	if address, err := url.Parse(p.BaseURL); err == nil {
		host = address.Hostname()
	}
	for ending, vendor := range vendors {
		if strings.HasSuffix(host, ending) {
			return vendor
		}
	}
	switch {
	case strings.HasPrefix(host, "bedrock-"):
		return semconv.GenAIProviderNameAWSBedrock
	case wire.API(p.API) == wire.Azure:
		return semconv.GenAIProviderNameAzureAIOpenAI
	case wire.API(p.API) == wire.Anthropic:
		return semconv.GenAIProviderNameAnthropic
	}
	return semconv.GenAIProviderNameOpenAI
}
