package wire

import (
	"slices"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire/chat"
	"github.com/sluice-llm/sluice/internal/provider/wire/messages"
	"github.com/sluice-llm/sluice/internal/provider/wire/middle"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
	"github.com/sluice-llm/sluice/internal/provider/wire/responses"
)

// dialect is the way from one format into the middle form, and back.
type dialect struct {
	name         middle.Dialect
	readRequest  func(rawjson.Value) *middle.Request
	writeRequest func(*middle.Request, middle.Target) []byte
	newReader    func(*middle.Stream) middle.Reader
	newWriter    func(*rawjson.Writer, middle.Reply) middle.Writer
	writeAnswer  func(*rawjson.Writer, *middle.Answer, middle.Reply)
}

var dialects = map[Endpoint]dialect{
	Chat:      {middle.Chat, chat.ReadRequest, chat.WriteRequest, chat.NewReader, chat.NewWriter, chat.WriteAnswer},
	Responses: {middle.Responses, responses.ReadRequest, responses.WriteRequest, responses.NewReader, responses.NewWriter, responses.WriteAnswer},
	Messages:  {middle.Messages, messages.ReadRequest, messages.WriteRequest, messages.NewReader, messages.NewWriter, messages.WriteAnswer},
}

// Server is what a provider is sent untranslated.
type Server struct {
	API API
	// Dialects, if there are any, replace those that go with the API.
	Dialects []string
}

// ServerOf returns the server that a provider's entry describes.
func ServerOf(p config.Provider) Server { return Server{API: API(p.API), Dialects: p.Dialects} }

// Takes reports whether a call to that route is passed on.
func (s Server) Takes(e Endpoint) bool {
	e = e.Main()
	if len(s.Dialects) == 0 || e == Completions || e == Embeddings {
		return (s.API == Anthropic) == (e == Messages)
	}
	return slices.Contains(s.Dialects, string(dialects[e].name))
}

// routeFor returns the route that serves a call to e, or "" if there is none.
func (s Server) routeFor(e Endpoint) Endpoint {
	if e.Counts() || s.Takes(e) {
		return e
	}
	for _, other := range [...]Endpoint{Chat, Responses, Messages} {
		if _, translates := dialects[e]; translates && s.Takes(other) {
			return other
		}
	}
	return ""
}
