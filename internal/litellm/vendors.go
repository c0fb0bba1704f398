package litellm

import (
	"regexp"
	"strings"
)

// vendor is what one of LiteLLM's prefixes stands for.
type vendor struct {
	api, baseURL string
	// key and base are the variables that LiteLLM reads when a deployment gives no api_key or api_base.
	key, base string
	// responses is set if it serves that route as well as chat.
	responses bool
}

var vendors = map[string]vendor{
	"openai":       {key: "OPENAI_API_KEY", responses: true},
	"azure":        {api: "azure", key: "AZURE_API_KEY", base: "AZURE_API_BASE", responses: true},
	"anthropic":    {api: "anthropic", key: "ANTHROPIC_API_KEY"},
	"azure_ai":     {key: "AZURE_AI_API_KEY", base: "AZURE_AI_API_BASE"},
	"bedrock":      {},
	"vertex_ai":    {},
	"cerebras":     {baseURL: "https://api.cerebras.ai/v1", key: "CEREBRAS_API_KEY"},
	"cohere":       {baseURL: "https://api.cohere.ai/compatibility/v1", key: "COHERE_API_KEY"},
	"deepinfra":    {baseURL: "https://api.deepinfra.com/v1/openai", key: "DEEPINFRA_API_KEY"},
	"deepseek":     {baseURL: "https://api.deepseek.com/v1", key: "DEEPSEEK_API_KEY"},
	"fireworks_ai": {baseURL: "https://api.fireworks.ai/inference/v1", key: "FIREWORKS_AI_API_KEY"},
	"gemini":       {baseURL: "https://generativelanguage.googleapis.com/v1beta/openai", key: "GEMINI_API_KEY"},
	"groq":         {baseURL: "https://api.groq.com/openai/v1", key: "GROQ_API_KEY"},
	"huggingface":  {baseURL: "https://router.huggingface.co/v1", key: "HF_TOKEN"},
	"mistral":      {baseURL: "https://api.mistral.ai/v1", key: "MISTRAL_API_KEY"},
	"moonshot":     {baseURL: "https://api.moonshot.ai/v1", key: "MOONSHOT_API_KEY"},
	"nvidia_nim":   {baseURL: "https://integrate.api.nvidia.com/v1", key: "NVIDIA_NIM_API_KEY"},
	"openrouter":   {baseURL: "https://openrouter.ai/api/v1", key: "OPENROUTER_API_KEY"},
	"perplexity":   {baseURL: "https://api.perplexity.ai", key: "PERPLEXITYAI_API_KEY"},
	"together_ai":  {baseURL: "https://api.together.xyz/v1", key: "TOGETHERAI_API_KEY"},
	"xai":          {baseURL: "https://api.x.ai/v1", key: "XAI_API_KEY"},
	"ollama":       {baseURL: "http://localhost:11434"},
	"hosted_vllm":  {base: "HOSTED_VLLM_API_BASE"},
	"lm_studio":    {base: "LM_STUDIO_API_BASE"},
	"llamafile":    {baseURL: "http://127.0.0.1:8080/v1"},
	"openai_like":  {base: "OPENAI_LIKE_API_BASE"},

	"litellm_proxy": {key: "LITELLM_PROXY_API_KEY", base: "LITELLM_PROXY_API_BASE", responses: true},
}

var synonyms = map[string]string{
	"text-completion-openai": "openai", "custom_openai": "openai", "azure_text": "azure",
	"ollama_chat": "ollama", "cohere_chat": "cohere", "vertex_ai_beta": "vertex_ai",
}

// bareNames tells the vendor of a model that has no prefix.
var bareNames = map[string]*regexp.Regexp{
	"openai":    regexp.MustCompile(`^(gpt-|chatgpt-|codex-|o\d|text-embedding-(3|ada)|ft:|davinci-|babbage-)`),
	"anthropic": regexp.MustCompile(`^claude-`),
	"vertex_ai": regexp.MustCompile(`^gemini-`),
	"bedrock":   regexp.MustCompile(`^([a-z]+\.)?anthropic\.claude`),
}

// splitModel cuts LiteLLM's name for a model into the vendor's prefix and the vendor's own name.
func splitModel(name, stated string) (prefix, model string) {
	prefix, model, found := strings.Cut(name, "/")
	switch {
	case stated != "" && prefix != stated:
		prefix, model = stated, name
	case !found:
		prefix, model = "", name
		for known, names := range bareNames {
			if names.MatchString(name) {
				prefix = known
			}
		}
	}
	if usual, isSynonym := synonyms[prefix]; isSynonym {
		prefix = usual
	}
	return prefix, model
}

// routeHints matches what stands before a model's name to tell LiteLLM which of the vendor's routes to call.
var routeHints = map[string]*regexp.Regexp{
	"openai":  regexp.MustCompile(`^responses/`),
	"azure":   regexp.MustCompile(`^(responses/|o_series/|gpt5_series/)+`),
	"bedrock": regexp.MustCompile(`^(converse|invoke)/`),
}

func cutRouteHint(prefix, model string) (name string, onlyResponses bool) {
	var hint string
	if hints := routeHints[prefix]; hints != nil {
		hint = hints.FindString(model)
	}
	return model[len(hint):], strings.Contains(hint, "responses/")
}
