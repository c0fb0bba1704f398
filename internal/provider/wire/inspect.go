package wire

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// maxOutputTokens is above any model's limit. It keeps sums of absurd values from overflowing.
const maxOutputTokens = 1 << 20

// errBackground is for a response that would end after its call, so that nobody could count its tokens.
var errBackground = &RequestError{CodeInvalidRequest, "background is not supported, since its tokens would escape the quota and the ledger. " +
	"Leave it out, and send the request as a Sluice job: POST /v1/jobs.", "background"}

// A prompt's estimate covers the text in contentFields, and all the JSON in schemaFields.
var (
	contentFields = []string{"messages", "input", "prompt", "system", "instructions", "suffix"}
	schemaFields  = []string{"tools", "functions", "response_format", "output_config", "text"}
)

// InEstimate reports whether Summary.InputTokens covers a field of the body.
func InEstimate(field string) bool {
	return slices.Contains(contentFields, field) || slices.Contains(schemaFields, field)
}

// Summary is what queueing needs to know of a request.
type Summary struct {
	Model  string
	Stream bool
	// InputTokens is an estimate. MaxOutputTokens covers all choices, and is 0 if the request sets none.
	InputTokens, MaxOutputTokens int
	// Tier is FlexTier if the request asks for it, and otherwise empty.
	Tier string
}

// FlexTier is the service tier that is cheaper, and that providers refuse when they are busy.
const FlexTier = "flex"

// Tier is Summary.Tier, for a body that Inspect has accepted.
func Tier(body []byte) string {
	for name, value := range rawjson.Of(body).Fields {
		if asksForFlex(name, value) {
			return FlexTier
		}
	}
	return ""
}

// asksForFlex accepts any spelling that a provider might, so that a flex refusal never holds back standard jobs.
func asksForFlex(name string, value rawjson.Value) bool {
	return strings.EqualFold(name, "service_tier") && strings.EqualFold(value.Str(), FlexTier)
}

// Inspect checks a request's body and sums it up. Its error is a *RequestError.
func Inspect(e Endpoint, body []byte) (Summary, error) {
	if err := checkObject(body); err != nil {
		return Summary{}, err
	}
	var (
		s             Summary
		model, stream rawjson.Value
		input         estimate
		choices       = 1
	)
	for name, value := range rawjson.Of(body).Fields {
		var err error
		switch {
		case name == "max_tokens" || name == "max_completion_tokens" || name == "max_output_tokens":
			s.MaxOutputTokens = max(s.MaxOutputTokens, clampedCount(value))
		case name == "n" || name == "best_of":
			choices = max(choices, clampedCount(value))
		case slices.Contains(contentFields, name):
			input.addContent(value, 0)
		case slices.Contains(schemaFields, name):
			input.bytes += len(value)
		case strings.EqualFold(name, "model"):
			err = takeOnce(&model, "model", name, value)
		case strings.EqualFold(name, "stream"):
			err = takeOnce(&stream, "stream", name, value)
		case asksForFlex(name, value):
			s.Tier = FlexTier
		case e == Responses && strings.EqualFold(name, "background") && value != "false" && !value.IsNull():
			err = errBackground
		}
		if err != nil {
			return Summary{}, err
		}
	}
	switch {
	case !model.IsString() && !model.IsNull():
		return Summary{}, &RequestError{CodeInvalidRequest, "model must be a string.", "model"}
	case model.Text() == "":
		return Summary{}, &RequestError{CodeMissingModel, "The request names no model.", "model"}
	case !stream.IsNull() && stream != "true" && stream != "false":
		return Summary{}, &RequestError{CodeInvalidRequest, "stream must be true or false.", "stream"}
	}
	s.Model = strings.Clone(model.Str())
	s.Stream = stream == "true" && e.streams()
	s.InputTokens = max(1, input.total())
	s.MaxOutputTokens = int(min(int64(s.MaxOutputTokens)*int64(choices), maxOutputTokens))
	return s, nil
}

// takeOnce refuses a key that Sluice and a provider could read differently: parsers disagree on
// which of two equal keys counts, and some ignore case.
func takeOnce(into *rawjson.Value, want, name string, value rawjson.Value) error {
	if *into != "" || name != want {
		return &RequestError{CodeInvalidRequest, want + " must be given only once, in lower case.", want}
	}
	*into = value
	return nil
}

func clampedCount(value rawjson.Value) int {
	count, _ := value.Number() // one that is out of range is infinite
	return int(min(max(count, 0), maxOutputTokens))
}

func checkObject(body []byte) error {
	switch {
	case rawjson.TooDeep(body):
		return &RequestError{Code: CodeInvalidJSON, Message: fmt.Sprintf("The body nests more than %d levels deep.", rawjson.MaxNesting)}
	case !gjson.ValidBytes(body):
		return &RequestError{Code: CodeInvalidJSON, Message: "The body is not valid JSON."}
	case !rawjson.Of(body).IsObject():
		return &RequestError{Code: CodeInvalidJSON, Message: "The body must be a JSON object."}
	}
	return nil
}
