package wire

import (
	"strings"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// Only returns a server that is sent every call on that route.
func (s Server) Only(route Endpoint) Server {
	if d, isDialect := dialects[route]; isDialect {
		s.Dialects = []string{string(d.name)}
	}
	return s
}

// AnswerUsage returns what a whole answer on that route used, for when its request is no longer at hand.
func AnswerUsage(route Endpoint, answer []byte) Usage {
	x := Exchange{Endpoint: route, caller: route}
	usage, _ := x.checkAnswer(answer) // an answer that is of no use is billed all the same
	return usage
}

// EmbeddingInputs counts the texts of an embeddings request. A list of token ids is one text.
func EmbeddingInputs(body []byte) int {
	input := rawjson.View(body).Get("input")
	if first := input.Get("0"); !input.IsArray() || first.Str == "" && !first.IsArray() {
		return 1
	}
	return int(input.Get("#").Int())
}

// WithVersion returns a route as Sluice names it. Azure's users write it without /v1 in their batches.
func WithVersion(route string) string {
	if strings.HasPrefix(route, "/") && !strings.HasPrefix(route, "/v1/") {
		return "/v1" + route
	}
	return route
}
