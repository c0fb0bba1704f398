package responses

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// The fields of a request that can name stored state.
const (
	fieldPrevious     = "previous_response_id"
	fieldConversation = "conversation"
	fieldInput        = "input"
)

const typeCompaction = "compaction"

// ID is a provider's name for something that it stores: a response, one of its items, or a conversation. A compaction,
// which only its account can read, goes by its encrypted content, since clients leave out its id.
type ID struct {
	Text         string
	Conversation bool
}

// Reference is a request's mention of an ID.
type Reference struct {
	ID
	// Field is the request's field that has it.
	Field string
	// Optional marks an item that some providers look up, and that others take as it is.
	Optional bool
}

// References returns the different ids that a request names, its items' last. It stops, and returns false, if there
// are more than limit.
//
// Parsers disagree on which of two equal keys counts, and some ignore case. So every reading is included.
func References(body []byte, limit int) (found []Reference, all bool) {
	var previous, conversations, inputs []gjson.Result
	for key, value := range rawjson.Fields(rawjson.View(body)) {
		switch {
		case strings.EqualFold(key.Str, fieldPrevious):
			previous = append(previous, value)
		case strings.EqualFold(key.Str, fieldConversation):
			conversations = append(conversations, value)
		case strings.EqualFold(key.Str, fieldInput) && value.Type == gjson.JSON:
			inputs = append(inputs, value)
		}
		if len(previous)+len(conversations)+len(inputs) > limit {
			return nil, false
		}
	}
	list := referenceList{limit: limit}
	for _, id := range previous {
		list.add(id, Reference{Field: fieldPrevious})
	}
	for _, conversation := range conversations {
		as := Reference{ID: ID{Conversation: true}, Field: fieldConversation}
		list.add(conversation, as)
		list.addIDsOf(conversation, as)
	}
	for _, input := range inputs {
		if input.IsObject() {
			list.addItem(input)
			continue
		}
		for _, item := range input.ForEach {
			list.addItem(item)
		}
	}
	return list.found, !list.overflowed
}

type referenceList struct {
	found      []Reference
	index      map[string]int
	limit      int
	overflowed bool
}

func (l *referenceList) add(id gjson.Result, as Reference) {
	i, repeated := l.index[id.Str]
	switch {
	case id.Str == "":
	case repeated:
		l.found[i].Optional = l.found[i].Optional && as.Optional
	case len(l.found) == l.limit:
		l.overflowed = true
	default:
		if l.index == nil {
			l.index = map[string]int{}
		}
		as.Text = strings.Clone(id.Str)
		l.index[as.Text], l.found = len(l.found), append(l.found, as)
	}
}

func (l *referenceList) addIDsOf(object gjson.Result, as Reference) {
	for key, value := range rawjson.Fields(object) {
		if strings.EqualFold(key.Str, "id") {
			l.add(value, as)
		}
	}
}

// addItem leaves out an item that is sent whole, even with its id, so that such a request can run anywhere.
func (l *referenceList) addItem(item gjson.Result) {
	var hasID, typed, reference, reasoning, compaction, hasRole, hasContent bool
	var encrypted gjson.Result
	for key, value := range rawjson.Fields(item) {
		switch name := key.Str; {
		case strings.EqualFold(name, "id"):
			hasID = true
		case strings.EqualFold(name, "type"):
			typed = typed || name == "type" && value.Str != ""
			reference = reference || strings.EqualFold(value.Str, "item_reference") || typed && value.Str == ""
			reasoning = reasoning || strings.EqualFold(value.Str, "reasoning")
			compaction = compaction || value.Str == typeCompaction
		case name == "encrypted_content":
			encrypted = value
		case name == "role":
			hasRole = value.Str != ""
		case name == "content":
			hasContent = value.Type != gjson.Null
		}
	}
	switch {
	case compaction && !reference:
		l.add(encrypted, Reference{Field: fieldInput, Optional: true})
	case !hasID:
	case reference || !typed && (!hasRole || !hasContent):
		l.addIDsOf(item, Reference{Field: fieldInput})
	case !typed || reasoning && encrypted.Str == "":
		l.addIDsOf(item, Reference{Field: fieldInput, Optional: true})
	}
}
