package wire

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
	"github.com/sluice-llm/sluice/internal/provider/wire/responses"
	"github.com/sluice-llm/sluice/internal/provider/wire/translate"
)

// Target is what must be known of a provider to write a request for it.
type Target struct {
	API API
	// Model is the provider's name for the model. Empty keeps the caller's.
	Model string
	// MaxCompletionTokens makes a translated request send max_completion_tokens, not max_tokens. OpenAI's reasoning
	// models require the new name, while many other servers know only the old one.
	MaxCompletionTokens bool
	// NoStreamOptions is for a server that refuses stream_options.
	NoStreamOptions bool
}

// Exchange is a request prepared for one provider, with what is needed to convert its answer for the caller.
type Exchange struct {
	// Endpoint and Body are the provider's. Body may be the caller's own slice.
	Endpoint Endpoint
	Body     []byte
	// AskedUsage says that Sluice, and not the caller, asked for a stream's usage chunk.
	AskedUsage bool
	// Issued collects the ids in the answer. It is nil unless the provider stores that.
	Issued *responses.Issued

	caller           Endpoint
	callerWantsUsage bool
	choices          int
}

// Translated reports whether the provider speaks another format than the caller.
func (x *Exchange) Translated() bool { return x.Endpoint != x.caller }

// Carries returns nil if a provider of that API can serve the request with nothing dropped, and
// otherwise a *RequestError. It reads the body only if it would have to be translated.
func Carries(api API, e Endpoint, body []byte) error {
	served, err := servedAt(api, e)
	switch {
	case err != nil || served == e:
		return err
	case e == Chat:
		_, err = translate.ChatRequest(body)
	default:
		_, err = translate.MessagesRequest(body)
	}
	return untranslatable(api, err)
}

func servedAt(api API, e Endpoint) (Endpoint, error) {
	switch {
	case e == CountTokens || (api == Anthropic) == e.isAnthropic():
		return e, nil
	case e == Chat:
		return Messages, nil
	case e == Messages:
		return Chat, nil
	}
	return "", &RequestError{Code: CodeUntranslatable, Message: fmt.Sprintf("A provider with the %s API has no %s.", api, e)}
}

func untranslatable(api API, err error) error {
	if err == nil {
		return nil
	}
	refusal := &RequestError{Code: CodeUntranslatable, Message: fmt.Sprintf("The request cannot be put into the %s API: %v.", api, err)}
	if unsupported, ok := errors.AsType[*translate.Unsupported](err); ok {
		refusal.Param = unsupported.Field
	}
	return refusal
}

// Prepare writes the request for a target, from a body that Inspect has accepted. The provider is
// asked for a stream if stream is set, whatever the body says. The error is a *RequestError.
func Prepare(t Target, e Endpoint, body []byte, stream bool) (Exchange, error) {
	served, err := servedAt(t.API, e)
	if err != nil {
		return Exchange{}, err
	}
	x := Exchange{Endpoint: served, Body: body, caller: e, choices: 1}
	switch {
	case served == e:
		err = x.passOn(t, stream)
	case e == Chat:
		err = x.chatToMessages(t, stream)
	default:
		err = x.messagesToChat(t, stream)
	}
	return x, untranslatable(t.API, err)
}

// passOn changes the few fields that have to change, and keeps every other byte.
func (x *Exchange) passOn(t Target, stream bool) (err error) {
	var model, streams, options gjson.Result
	var declinesStore, asksStore bool
	rawjson.View(x.Body).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "model":
			model = value
		case "stream":
			streams = value
		case "stream_options":
			options = value
		case "n":
			x.choices = max(1, clampedCount(value))
		case "store":
			declinesStore = value.Type == gjson.False
		}
		asksStore = asksStore || value.Type != gjson.False && strings.EqualFold(key.Str, "store")
		return true
	})
	if x.Endpoint == Responses && (asksStore || !declinesStore) { // in any parser's reading
		x.Issued = &responses.Issued{}
	}
	set := func(path string, value any) {
		if err == nil {
			x.Body, err = sjson.SetBytes(x.Body, path, value)
		}
	}
	if t.Model != "" && t.Model != model.Str {
		set("model", t.Model)
	}
	if stream != streams.Bool() && x.Endpoint != Embeddings && x.Endpoint != CountTokens {
		set("stream", stream)
		if !stream && options.Exists() {
			set("stream_options", nil)
		}
	}
	x.callerWantsUsage = options.Get("include_usage").Type == gjson.True
	x.AskedUsage = stream && !x.callerWantsUsage && !t.NoStreamOptions &&
		(x.Endpoint == Chat || x.Endpoint == Completions) && (options.Type == gjson.Null || options.IsObject())
	if x.AskedUsage {
		set("stream_options.include_usage", true)
	}
	return err
}

func (x *Exchange) chatToMessages(t Target, stream bool) error {
	request, err := translate.ChatRequest(x.Body)
	if err != nil {
		return err
	}
	request.Model, request.Stream = cmp.Or(t.Model, request.Model), stream
	x.callerWantsUsage = stream && rawjson.View(x.Body).Get("stream_options.include_usage").Bool()
	x.Body, err = json.Marshal(request)
	return err
}

func (x *Exchange) messagesToChat(t Target, stream bool) error {
	request, err := translate.MessagesRequest(x.Body)
	if err != nil {
		return err
	}
	request.Model, request.Stream = cmp.Or(t.Model, request.Model), stream
	if t.MaxCompletionTokens {
		request.MaxCompletionTokens, request.MaxTokens = request.MaxTokens, nil
	}
	x.AskedUsage = stream && !t.NoStreamOptions
	request.StreamOptions.IncludeUsage = x.AskedUsage
	x.Body, err = json.Marshal(request)
	return err
}
