package responses

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// Issued collects the ids that an answer gives its caller. A nil Issued collects none.
type Issued struct {
	seen  map[string]bool
	fresh []ID
}

// AddResponse adds the ids of a response, of its items, and of its conversation.
func (s *Issued) AddResponse(response gjson.Result) {
	if s == nil {
		return
	}
	for key, value := range rawjson.Fields(response) {
		switch key.Str {
		case "id":
			s.add(value, false)
		case fieldConversation:
			s.add(value, true)
			s.add(value.Get("id"), true)
		case "output":
			for _, item := range value.ForEach {
				s.add(item.Get("id"), false)
				s.addCompaction(item)
			}
		}
	}
}

// AddCompactions adds what a call to compact has made. The answer's other items are the caller's own.
func (s *Issued) AddCompactions(answer gjson.Result) {
	for _, item := range answer.Get("output").ForEach {
		s.addCompaction(item)
	}
}

func (s *Issued) addCompaction(item gjson.Result) {
	if item.Get("type").Str == typeCompaction {
		s.add(item.Get("encrypted_content"), false)
	}
}

// AddEvent adds the ids of a stream's event. It reads only the few kinds that can bring a new one.
func (s *Issued) AddEvent(kind string, event gjson.Result) {
	if s == nil {
		return
	}
	switch kind {
	case "response.created", "response.queued", "response.in_progress", Completed, Incomplete:
		s.AddResponse(event.Get("response"))
	case "response.output_item.added", "response.output_item.done":
		s.add(event.Get("item.id"), false)
	}
}

func (s *Issued) add(id gjson.Result, conversation bool) {
	if id.Str == "" || s.seen[id.Str] {
		return
	}
	if s.seen == nil {
		s.seen = map[string]bool{}
	}
	text := strings.Clone(id.Str)
	s.seen[text], s.fresh = true, append(s.fresh, ID{Text: text, Conversation: conversation})
}

// Take returns the ids that were added since the last Take.
func (s *Issued) Take() (ids []ID) {
	if s != nil {
		ids, s.fresh = s.fresh, nil
	}
	return ids
}
