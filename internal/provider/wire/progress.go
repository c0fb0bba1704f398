package wire

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire/chat"
	"github.com/sluice-llm/sluice/internal/provider/wire/messages"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
	"github.com/sluice-llm/sluice/internal/provider/wire/responses"
	"github.com/sluice-llm/sluice/internal/provider/wire/sse"
)

// maxChoices bounds what is remembered of one stream. Providers allow 128 for each prompt.
const maxChoices = 1 << 16

var errTooManyChoices = errors.New("it has too many choices")

// eventRole is what an event means to a relay.
type eventRole int

const (
	roleAnswer    eventRole = iota
	roleUsage               // a chat chunk that holds nothing but usage
	roleKeepAlive           // not part of the format; SDKs would take it for a chunk
	roleDone                // chat's last line, which is not JSON
)

// progress follows a stream in one format without decoding its events: whether content has begun,
// whether the answer is complete, and what it has used.
type progress struct {
	endpoint Endpoint
	choices  int // how many the request asked for
	issued   *responses.Issued

	hasContent, ended    bool
	usage                Usage
	chars, bytes, pieces int64
	finished             map[int64]bool // by choice
	lastEvent            textEvent
	lastText             gjson.Result // valid only while its event is being read
}

// complete reports whether the stream may end here. Not all chat servers send [DONE].
func (p *progress) complete() bool {
	if p.ended {
		return true
	}
	for _, finished := range p.finished {
		if !finished {
			return false
		}
	}
	return len(p.finished) >= max(1, p.choices)
}

// follow records the next event. It gives a name to a messages event that has none, since SDKs would drop it.
func (p *progress) follow(event *sse.Event) (eventRole, error) {
	if text, repeats := p.lastEvent.repeatedBy(event); repeats {
		event.Name = p.lastEvent.name
		p.count(text)
		return roleAnswer, nil
	}
	p.lastEvent.forget()
	sentName, piecesBefore := event.Name, p.pieces
	role, err := p.read(event)
	if err == nil && role == roleAnswer && p.pieces == piecesBefore+1 {
		p.lastEvent.remember(sentName, event, p.lastText)
	}
	return role, err
}

func (p *progress) read(event *sse.Event) (eventRole, error) {
	isChat := p.endpoint == Chat || p.endpoint == Completions
	isJSON := rawjson.IsObject(event.Data)
	switch {
	case event.Name == "error":
		return 0, &InBandError{bytes.Clone(event.Data)}
	case (isChat || !isJSON) && (event.Name == "ping" || event.Name == "keepalive"):
		return roleKeepAlive, nil
	case string(bytes.TrimSpace(event.Data)) == chat.Done:
		if !p.complete() && (!isChat || !p.hasContent) {
			return 0, errUnfinished
		}
		p.ended = true
		return roleDone, nil
	case !isJSON:
		return 0, errNotJSON
	}
	data, failed := rawjson.View(event.Data), false
	data.ForEach(func(key, value gjson.Result) bool {
		if key.Str == "service_tier" {
			p.usage.setTier(value)
		}
		failed = reportsFailure(key.Str, value)
		return !failed
	})
	switch {
	case failed:
		p.usage.mergeAnswer(p.endpoint, data.Get("response"))
		return 0, &InBandError{bytes.Clone(event.Data)}
	case isChat:
		return p.followChat(data)
	case p.endpoint == Responses:
		p.followResponse(data)
	default:
		kind := data.Get("type").Str
		if event.Name == "" && !strings.ContainsAny(kind, "\r\n") {
			event.Name = kind
		}
		p.followMessage(kind, data)
	}
	return roleAnswer, nil
}

func (p *progress) followChat(chunk gjson.Result) (eventRole, error) {
	usage, hasChoices := chunk.Get("usage"), false
	p.usage.merge(p.endpoint, usage)
	chunk.Get("choices").ForEach(func(_, choice gjson.Result) bool {
		if !choice.IsObject() {
			return true
		}
		hasChoices = true
		p.count(choice.Get("text"))
		choice.Get("delta").ForEach(p.countDelta)
		if p.finished == nil {
			p.finished = map[int64]bool{}
		}
		index := choice.Get("index").Int()
		if !p.finished[index] {
			p.finished[index] = choice.Get("finish_reason").Str != ""
		}
		if p.finished[index] {
			p.usage.merge(p.endpoint, chunk.Get("x_groq.usage"))
		}
		return true
	})
	switch {
	case len(p.finished) > maxChoices:
		return 0, errTooManyChoices
	case !hasChoices && usage.IsObject():
		return roleUsage, nil
	}
	return roleAnswer, nil
}

// countDelta counts every text field of a delta, since servers use different field names for reasoning.
func (p *progress) countDelta(key, value gjson.Result) bool {
	switch {
	case key.Str == "role" || key.Str == "type" || key.Str == "signature":
	case key.Str == "tool_calls":
		value.ForEach(func(_, call gjson.Result) bool {
			p.hasContent = p.hasContent || call.IsObject()
			p.count(call.Get("function.arguments"))
			return true
		})
	case value.Type == gjson.JSON:
		p.hasContent = p.hasContent || len(value.Raw) > len("{}")
	default:
		p.count(value)
	}
	return true
}

func (p *progress) followMessage(kind string, event gjson.Result) {
	switch kind {
	case messages.MessageStart:
		p.usage.merge(Messages, event.Get("message.usage"))
		p.usage.Reported = false // its output count is provisional
	case messages.BlockStart:
		block := event.Get("content_block")
		p.count(block.Get("text"))
		p.hasContent = p.hasContent || block.Get("name").Exists()
	case messages.BlockDelta:
		event.Get("delta").ForEach(p.countDelta)
	case messages.MessageDelta:
		p.usage.merge(Messages, event.Get("usage"))
	case messages.MessageStop:
		p.ended = true
	}
}

func (p *progress) followResponse(event gjson.Result) {
	kind := event.Get("type").Str
	p.issued.AddEvent(kind, event)
	switch {
	case kind == responses.Completed || kind == responses.Incomplete:
		p.usage.mergeAnswer(Responses, event.Get("response"))
		p.ended = true
	case strings.HasSuffix(kind, ".delta"):
		p.count(event.Get("delta"))
	case kind == "response.created", kind == "response.queued", kind == "response.in_progress",
		kind == "keepalive", strings.HasSuffix(kind, ".added"):
	case kind == "response.output_item.done" && event.Get("item.type").Str == "reasoning":
	default:
		p.hasContent = true
	}
}

func (p *progress) count(text gjson.Result) {
	if text.Str != "" {
		p.hasContent, p.lastText = true, text
		p.pieces++
		p.bytes += int64(len(text.Str))
		p.chars += int64(utf8.RuneCountInString(text.Str))
	}
}
