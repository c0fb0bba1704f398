package simulator

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// Route is the end of a path. Any prefix is ignored, so Azure's paths work too.
type Route string

const (
	Chat        Route = "/chat/completions"
	Completions Route = "/completions"
	Embeddings  Route = "/embeddings"
	Responses   Route = "/responses"
	Messages    Route = "/messages"
	CountTokens Route = "/messages/count_tokens"
)

// routes gives each route's required field. Chat comes first, since its path also ends in "/completions".
var routes = []struct {
	route Route
	input string
}{
	{Chat, "messages"}, {Completions, "prompt"}, {Embeddings, "input"},
	{Responses, "input"}, {Messages, "messages"}, {CountTokens, "messages"},
}

var errNoRoute = errors.New("the simulated provider has no such route")

// Request is what the simulator reads of a call.
type Request struct {
	Route Route
	Model string
	// Prompt is the last text in the input: as a rule, what the user said last.
	Prompt string
	// PromptTokens is a quarter of the bytes of all text and tools, rounded up, plus any token ids.
	PromptTokens int
	MaxTokens    int
	Stream       bool

	includeUsage bool
	input        gjson.Result
	dimensions   int
	base64       bool

	previous, conversation string
	unstored               bool
}

// ParseRequest reads a call's body. Even with an error, the Route is set if the path has one.
func ParseRequest(path string, body []byte) (Request, error) {
	for _, known := range routes {
		if strings.HasSuffix(path, string(known.route)) {
			request := Request{Route: known.route}
			err := request.read(string(body), known.input)
			return request, err
		}
	}
	return Request{}, errNoRoute
}

func (r *Request) read(body, inputField string) error {
	if !gjson.Valid(body) {
		return errors.New("the body is not valid JSON")
	}
	var size textSize
	for key, value := range gjson.Parse(body).ForEach {
		switch key.Str {
		case inputField:
			r.input = value
		case "system", "instructions":
			size.add(value)
		case "tools":
			size.bytes += len(value.Raw)
		case "model":
			r.Model = value.Str
		case "max_tokens", "max_completion_tokens", "max_output_tokens":
			r.MaxTokens = int(value.Int())
		case "stream":
			r.Stream = value.Bool()
		case "stream_options":
			r.includeUsage = value.Get("include_usage").Bool()
		case "previous_response_id":
			r.previous = value.Str
		case "conversation":
			r.conversation = cmp.Or(value.Str, value.Get("id").Str)
		case "store":
			r.unstored = value.Type == gjson.False
		case "dimensions":
			r.dimensions = int(value.Int())
		case "encoding_format":
			r.base64 = value.Str == "base64"
		}
	}
	size.add(r.input)
	r.Model, r.Prompt, r.PromptTokens = cmp.Or(r.Model, Model), size.last, size.tokens()

	switch {
	case r.input.Type != gjson.String && !r.input.IsArray():
		return fmt.Errorf("%s is required, as text or a list", inputField)
	case r.MaxTokens < 0 || r.MaxTokens > maxMaxTokens:
		return fmt.Errorf("max_tokens must be between 0 and %d", maxMaxTokens)
	case r.dimensions < 0 || r.dimensions > maxDimensions:
		return fmt.Errorf("dimensions must be between 1 and %d", maxDimensions)
	case r.Route == Embeddings && len(embeddingInputs(r.input)) > maxEmbeddings:
		return fmt.Errorf("input must have at most %d items", maxEmbeddings)
	}
	return nil
}

const maxMaxTokens = 1 << 30

// textSize measures the text in any API's input. Images, roles and ids count for nothing.
type textSize struct {
	bytes, tokenIDs int
	last            string
}

func (t *textSize) add(value gjson.Result) { t.descend(value, 0) }

// maxNesting is deeper than any API puts text. It keeps the cost of a body linear in its size.
const maxNesting = 8

func (t *textSize) descend(value gjson.Result, depth int) {
	switch {
	case value.Type == gjson.String:
		t.bytes += len(value.Str)
		t.last = value.Str
	case value.Type == gjson.Number:
		t.tokenIDs++
	case value.Type == gjson.JSON && depth < maxNesting:
		isList := value.IsArray()
		for key, inner := range value.ForEach {
			if isList || key.Str == "content" || key.Str == "text" || key.Str == "output" {
				t.descend(inner, depth+1)
			}
		}
	}
}

func (t *textSize) tokens() int { return (t.bytes+3)/4 + t.tokenIDs }
