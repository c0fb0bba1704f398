package chat

import (
	"strings"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// callCounter tells which call of a choice a fragment belongs to. The fragment's index should say
// so, but some servers leave it out or give every call the index 0.
type callCounter struct {
	latest map[float64]countedCall
	count  int
}

type countedCall struct {
	number int
	id     string
	named  bool
}

// number returns the call's number. Calls are numbered from 0 as they begin.
func (c *callCounter) number(fragment rawjson.Value) int {
	index, indexed := fragment.Get("index").Number()
	id, named := fragment.Get("id").Str(), !fragment.Get("function", "name").IsEmpty()
	call, known := c.latest[index]
	otherID, unmarked := id != "" && call.id != "" && id != call.id, id == "" && !indexed
	// Some servers give each fragment of a call a new id, so another id alone does not begin a call.
	begins := named && (otherID || unmarked) || otherID && !indexed && fragment.Get("function", "arguments").IsEmpty()
	if !known || call.named && begins {
		call = countedCall{number: c.count}
		c.count++
	}
	if c.latest == nil {
		c.latest = map[float64]countedCall{}
	}
	if call.id == "" {
		call.id = strings.Clone(id)
	}
	call.named = call.named || named
	c.latest[index] = call
	return call.number
}
