package wire

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-llm/sluice/internal/provider/wire/middle"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
	"github.com/sluice-llm/sluice/internal/provider/wire/responses"
)

// Target is what must be known of a provider to write a request for it.
type Target struct {
	Server
	// Model is the provider's name for the model. Empty keeps the caller's.
	Model string
	// Drop has the paths of fields to leave out before translation. Set is an object with fields to set after it.
	Drop []string
	Set  string
	middle.Quirks
	// NoStreamOptions is for a server that refuses stream_options.
	NoStreamOptions bool
	// BesideRelease, if set, reports whether a worker of the first release is live. It translates less.
	BesideRelease func() bool
}

func (t *Target) besideRelease() bool { return t.BesideRelease != nil && t.BesideRelease() }

// Exchange is a request prepared for one provider, with what is needed to convert its answer for the caller.
type Exchange struct {
	// Endpoint and Body are the provider's. Body may be the caller's own slice.
	Endpoint Endpoint
	Body     []byte
	// Dropped names what the caller sent and the provider does not get.
	Dropped []string
	// AskedUsage says that Sluice, and not the caller, asked for a stream's usage chunk.
	AskedUsage bool
	// Issued collects the ids in the answer. It is nil unless the provider stores that.
	Issued *responses.Issued

	caller  Endpoint
	reply   middle.Reply
	origin  middle.Origin
	choices int
	// needsNewWorker is set if a worker of the first release would refuse the request.
	needsNewWorker bool
}

// Translated reports whether the provider speaks another format than the caller.
func (x *Exchange) Translated() bool { return x.Endpoint != x.caller }

// Carries returns nil if the target can serve the request, and otherwise a *RequestError that names the cure.
// It reads the body only if it would have to be translated.
func Carries(t Target, e Endpoint, body []byte) error {
	if e == Compact && t.besideRelease() {
		return &RequestError{Code: CodeUntranslatable, Message: "A worker of an older release is running, which cannot compact. Upgrade it."}
	}
	if t.routeFor(e) == e {
		return nil
	}
	t.Set = ""
	x, err := Prepare(t, e, body, false)
	if err == nil && x.needsNewWorker && t.besideRelease() {
		return &RequestError{Code: CodeUntranslatable, Param: append(x.Dropped, "")[0],
			Message: "A worker of an older release is running, which cannot translate this request. Upgrade it."}
	}
	return err
}

// Prepare writes the request for a target, from a body that Inspect has accepted. The provider is
// asked for a stream if stream is set, whatever the body says. The error is a *RequestError.
func Prepare(t Target, e Endpoint, body []byte, stream bool) (x Exchange, err error) {
	x = Exchange{Endpoint: t.routeFor(e), caller: e, origin: t.Origin, choices: 1}
	if x.Endpoint == "" && e == Compact {
		return x, &RequestError{Code: CodeUntranslatable, Message: "Compacting is not translated. Use a provider whose dialects have responses."}
	} else if x.Endpoint == "" {
		return x, &RequestError{Code: CodeUntranslatable, Message: fmt.Sprintf("A provider with the %s API has no %s. Use one with another API.", t.API, e)}
	}
	x.Body, x.Dropped = rawjson.Without(body, t.Drop)
	if x.Translated() {
		err = x.translate(&t, stream)
	} else {
		x.unmark(&t)
	}
	if err == nil && t.Set != "" {
		x.Body = rawjson.Merged(x.Body, rawjson.Value(t.Set))
	}
	if err == nil && !x.Translated() {
		x.passOn(&t, stream)
	}
	return x, err
}

func (x *Exchange) translate(t *Target, stream bool) error {
	from, to := dialects[x.caller], dialects[x.Endpoint]
	x.AskedUsage = stream && x.Endpoint == Chat && !t.NoStreamOptions
	target := middle.Target{Quirks: t.Quirks, Model: t.Model, Stream: stream, AskUsage: x.AskedUsage}
	request := from.readRequest(rawjson.Of(x.Body))
	request.KeepOwnReasoning(to.name, target)
	request.CheckTurns(to.name)
	if request.Unmet == nil {
		x.Body = to.writeRequest(request, target)
	}
	if unmet := request.Unmet; unmet != nil {
		cure := fmt.Sprintf("Change that, or use a provider whose dialects have %s", from.name)
		if !strings.Contains(unmet.Field, "[") && !slices.Contains([]string{"messages", "input", "body"}, unmet.Field) {
			cure += fmt.Sprintf(", or give the target drop: [%s]", unmet.Field)
		}
		return &RequestError{CodeUntranslatable, fmt.Sprintf("The request cannot be translated to %s: %v. %s.", to.name, unmet, cure), unmet.Field}
	}
	x.noteDropped(request.Dropped)
	x.reply, x.needsNewWorker = request.Reply, request.NeedsNewWorker || x.caller == Responses || x.Endpoint == Responses
	x.reply.NoMarks = t.besideRelease()
	return nil
}

func (x *Exchange) noteDropped(names []string) {
	for _, name := range names {
		if !slices.Contains(x.Dropped, name) {
			x.Dropped = append(x.Dropped, name)
		}
	}
}

// unmark takes out what earlier translated answers have left in a conversation.
func (x *Exchange) unmark(t *Target) {
	e := x.Endpoint.Main()
	if e == Embeddings || e == Completions || !t.NoReasoning && !bytes.Contains(x.Body, []byte(middle.MarkPrefix)) {
		return
	}
	var dropped []string
	x.Body, dropped = middle.Unmark(dialects[e].name, x.Body, middle.Target{Quirks: t.Quirks})
	x.noteDropped(dropped)
}

// MayBeRefusedForReasoning reports whether an exchange's body has reasoning, which the provider may find foreign, or
// tool calls, whose signatures Gemini may miss.
func MayBeRefusedForReasoning(body []byte) bool {
	signs := []string{`signature"`, `"redacted_thinking"`, `"encrypted_content"`, `"reasoning_content"`, `"tool_calls"`}
	return slices.ContainsFunc(signs, func(sign string) bool { return bytes.Contains(body, []byte(sign)) })
}

// DeclinesStore reports whether a Responses request says store: false.
func DeclinesStore(body []byte) bool { return rawjson.Of(body).Get("store") == "false" }

// passOn changes the few fields that have to change, and keeps every other byte.
func (x *Exchange) passOn(t *Target, stream bool) {
	var model, streams, options rawjson.Value
	var declinesStore, asksStore bool
	for name, value := range rawjson.Of(x.Body).Fields {
		switch name {
		case "model":
			model = value
		case "stream":
			streams = value
		case "stream_options":
			options = value
		case "n":
			n, _ := value.Number()
			x.choices = int(min(max(n, 1), maxOutputTokens))
		case "store":
			declinesStore = value == "false"
		}
		asksStore = asksStore || value != "false" && strings.EqualFold(name, "store")
	}
	if x.Endpoint == Responses && (asksStore || !declinesStore) || x.Endpoint == Compact { // in any parser's reading
		x.Issued = &responses.Issued{}
	}
	var changes []rawjson.Change
	if name := model.Str(); cmp.Or(t.Model, name) != name {
		changes = append(changes, rawjson.Change{Name: "model", Old: model, New: rawjson.Escape(t.Model).Quoted()})
	}
	if stream != (streams == "true") && x.Endpoint.streams() {
		changes = append(changes, rawjson.Change{Name: "stream", Old: streams, New: rawjson.Value(strconv.FormatBool(stream))})
		if !stream && options != "" {
			changes = append(changes, rawjson.Change{Name: "stream_options", Old: options, New: "null"})
		}
	}
	x.AskedUsage = stream && options.Get("include_usage") != "true" && !t.NoStreamOptions &&
		(x.Endpoint == Chat || x.Endpoint == Completions) && (options.IsNull() || options.IsObject())
	if x.AskedUsage {
		withUsage := rawjson.Merged([]byte(options), `{"include_usage":true}`)
		changes = append(changes, rawjson.Change{Name: "stream_options", Old: options, New: rawjson.Of(withUsage)})
	}
	x.Body = rawjson.Changed(x.Body, changes)
}
