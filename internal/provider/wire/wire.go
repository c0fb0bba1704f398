// Package wire knows the formats that callers and providers speak: what a request asks for, what an
// answer used, how an error looks, and how one API is put into another. It does no I/O of its own.
package wire

// API is a provider's kind. It decides its address, its sign-in and its default dialects.
type API string

// The APIs that a provider may have.
const (
	OpenAI    API = "openai"
	Azure     API = "azure"
	Anthropic API = "anthropic"
)

// Endpoint is a route that is served by a provider, named by its path.
type Endpoint string

// The endpoints. All are queued but the two that count tokens.
const (
	Chat        Endpoint = "/v1/chat/completions"
	Completions Endpoint = "/v1/completions"
	Embeddings  Endpoint = "/v1/embeddings"
	Responses   Endpoint = "/v1/responses"
	Messages    Endpoint = "/v1/messages"
	Compact     Endpoint = "/v1/responses/compact"
	CountTokens Endpoint = "/v1/messages/count_tokens"
	InputTokens Endpoint = "/v1/responses/input_tokens"
)

// ParseEndpoint returns the queued endpoint with that path. The result shares no memory with path.
func ParseEndpoint(path string) (Endpoint, bool) {
	for _, e := range [...]Endpoint{Chat, Completions, Embeddings, Responses, Messages, Compact} {
		if string(e) == path {
			return e, true
		}
	}
	return "", false
}

// Main returns the route whose body e takes. For all but a dialect's side routes, that is e itself.
func (e Endpoint) Main() Endpoint {
	switch e {
	case CountTokens:
		return Messages
	case Compact, InputTokens:
		return Responses
	}
	return e
}

// Counts reports whether the route only counts tokens.
func (e Endpoint) Counts() bool { return e == CountTokens || e == InputTokens }

func (e Endpoint) streams() bool { return e == e.Main() && e != Embeddings }

func (e Endpoint) isAnthropic() bool { return e == Messages || e == CountTokens }

// Forwarded reports whether a caller's header is passed on to providers. Headers that choose an
// account, such as openai-organization, are not: the account is the operator's.
func Forwarded(lowerCaseName string) bool {
	switch lowerCaseName {
	case "anthropic-beta", "anthropic-version", "openai-beta", "x-client-request-id", "http-referer", "x-title":
		return true
	}
	return false
}
