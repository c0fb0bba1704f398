package middle

import (
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// NoSignature is the signature that Gemini documents for a call which it did not make.
const NoSignature rawjson.Value = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

// Unmark copies a body for a target of its own dialect, without Sluice's marks and the reasoning in them. With
// t.NoReasoning, all other reasoning goes too. It returns the names of what was left out.
func Unmark(d Dialect, body []byte, t Target) ([]byte, []string) {
	u := unmarker{Request: NewRequest(d, rawjson.Of(body)), w: rawjson.Writer{Bytes: make([]byte, 0, len(body))}, target: t}
	u.w.Object("")
	for name, value := range rawjson.Of(body).Fields {
		u.w.Field(name)
		if (name == "messages" || name == "input") && value.IsList() {
			u.list(value, true)
		} else {
			u.w.Raw("", value)
		}
	}
	if !u.changed {
		return body, nil
	}
	return u.w.Finish(), u.Dropped
}

type unmarker struct {
	*Request
	w       rawjson.Writer
	target  Target
	changed bool
}

func (u *unmarker) list(list rawjson.Value, ofTurns bool) {
	u.w.List("")
	for _, item := range list.Items() {
		switch {
		case u.isDropped(item) || u.losesAllContent(item.Get("content")):
			u.dropReasoning()
		case item.IsObject():
			u.object(item, ofTurns)
		default:
			u.w.Raw("", item)
		}
	}
	u.w.End()
}

func (u *unmarker) dropReasoning() {
	u.changed = true
	u.DropReasoning()
}

func (u *unmarker) isDropped(item rawjson.Value) bool {
	switch item.Get("type").Text() {
	case "thinking", "redacted_thinking", "reasoning":
		return u.target.NoReasoning || isMark(item.Get("signature").Text()) || isMark(item.Get("encrypted_content").Text())
	}
	return false
}

// losesAllContent reports whether a turn would be left empty, which providers refuse.
func (u *unmarker) losesAllContent(content rawjson.Value) bool {
	for _, block := range content.Items() {
		if !u.isDropped(block) {
			return false
		}
	}
	return u.Reply.Dialect == Messages && content.IsList() && !content.IsEmpty()
}

func (u *unmarker) object(object rawjson.Value, isTurn bool) {
	all, carried := u.target.NoReasoning, hasMarkedCall(object)
	// An item that has its id is refused without the reasoning that led to it.
	losesID := all && u.Reply.Dialect == Responses && (object.Get("call_id") != "" || object.Get("content") != "")
	u.w.Object("")
	for name, value := range object.Fields {
		switch {
		case (name == "id" || name == "call_id" || name == "tool_call_id" || name == "tool_use_id") && isMark(value.Text()):
			id, reasoning := u.ReadID(value.Text())
			u.w.Text(name, u.CallID(id, u.Reply.Dialect, u.target))
			u.changed = true
			if len(reasoning) > 0 {
				u.dropReasoning()
			}
		case (all || carried) && (name == "reasoning_content" || name == "reasoning" || name == "reasoning_details"):
			u.dropReasoning()
		case all && name == "extra_content":
			u.dropReasoning()
		case losesID && name == "id":
		case (name == "content" || name == "tool_calls") && value.IsList() && isTurn:
			u.w.Field(name)
			u.list(value, false)
		default:
			u.w.Field(name).Raw("", value)
		}
	}
	if u.target.Unsigned && !isTurn && object.Get("function") != "" {
		u.w.Raw("extra_content", NoSignature)
		u.changed = true
	}
	u.w.End()
}

func hasMarkedCall(turn rawjson.Value) bool {
	for _, call := range turn.Get("tool_calls").Items() {
		if isMark(call.Get("id").Text()) {
			return true
		}
	}
	return false
}
