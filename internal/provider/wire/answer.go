package wire

import (
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// These errors follow the words "sent an unusable answer:". They never quote the answer.
var (
	errNotJSON    = errors.New("it is not a valid JSON object")
	errEmpty      = errors.New("it is empty")
	errUnfinished = errors.New("it ended before it was complete")
)

// Answer checks a provider's whole answer and returns it in the caller's format. If the provider
// reports no usage, the output is estimated and the input is left 0. A failure that the answer
// itself reports is an *InBandError.
func (x *Exchange) Answer(body []byte) ([]byte, Usage, error) {
	usage, err := x.checkAnswer(body)
	switch {
	case err != nil:
	case x.Endpoint == Compact:
		x.Issued.AddCompactions(rawjson.View(body))
	case !x.Translated():
		x.Issued.AddResponse(rawjson.View(body))
	default:
		body, err = x.translateWhole(body, usage)
	}
	return body, usage, err
}

// AnswerAsStream checks a whole answer that was given to a request for a stream, and returns the
// stream that the provider should have sent.
func (x *Exchange) AnswerAsStream(body []byte) ([]byte, error) {
	if _, err := x.checkAnswer(body); err != nil {
		return nil, err
	}
	return Replay(x.Endpoint, body)
}

func (x *Exchange) checkAnswer(body []byte) (Usage, error) {
	if len(body) == 0 {
		return Usage{}, errEmpty
	}
	if !rawjson.IsObject(body) {
		return Usage{}, errNotJSON
	}
	var (
		usage  Usage
		output gjson.Result
		err    = errEmpty
	)
	rawjson.View(body).ForEach(func(key, value gjson.Result) bool {
		err = nil
		if reportsFailure(key.Str, value) {
			err = &InBandError{body}
		}
		usage.mergeField(x.Endpoint, key.Str, value)
		switch key.Str {
		case "choices", "content", "output":
			output = value
		}
		return err == nil
	})
	if !usage.Reported && x.Endpoint != Embeddings && !x.Endpoint.Counts() {
		var text estimate
		text.addContent(rawjson.Value(output.Raw), 0)
		usage.Output = int64(max(1, text.total()))
	}
	return usage, err
}

// UsageOf reads the usage object of a whole answer.
func UsageOf(e Endpoint, object gjson.Result) (usage Usage) {
	usage.merge(e, object)
	return usage
}

// TokenCount returns the answer of a route that counts tokens.
func TokenCount(e Endpoint, tokens int) []byte {
	if e == InputTokens {
		return fmt.Appendf(nil, `{"object":"response.input_tokens","input_tokens":%d}`, tokens)
	}
	return fmt.Appendf(nil, `{"input_tokens":%d}`, tokens)
}
