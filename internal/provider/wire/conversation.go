package wire

import (
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire/messages"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// Conversation is what a request's body says of the conversation that it belongs to. It refers to the body.
type Conversation struct {
	// CacheKey is prompt_cache_key. Session is the id that Claude Code puts in metadata.user_id.
	CacheKey, Session string

	system, turns gjson.Result
}

// ReadConversation reads a body that Inspect has accepted.
func ReadConversation(e Endpoint, body []byte) (c Conversation) {
	system, turns := "system", "messages"
	if e.Main() == Responses {
		system, turns = "instructions", "input"
	}
	rawjson.View(body).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "prompt_cache_key":
			c.CacheKey = value.Str
		case "metadata":
			c.Session = sessionIn(value.Get("user_id").Str)
		case system:
			c.system = value
		case turns:
			c.turns = value
		}
		return true
	})
	return c
}

// sessionIn finds a session in Claude Code's user id, which is JSON or, in older versions, user_X_account_Y_session_Z.
// Any other user id names a person, who can have many conversations.
func sessionIn(userID string) string {
	if strings.HasPrefix(userID, "{") {
		return gjson.Get(userID, "session_id").Str
	}
	_, session, _ := strings.Cut(userID, "_session_")
	return session
}

// WriteOpening writes the prompt through its first user turn to a hash, in a form that is the same on every later turn.
// It reports whether there is a user turn. Tools are left out, since agents load more as they go.
func (c Conversation) WriteOpening(hash io.StringWriter) (found bool) {
	writeContent(hash, c.system, 0)
	if !c.turns.IsArray() {
		writeContent(hash, c.turns, 0)
		return c.turns.Type == gjson.String
	}
	c.turns.ForEach(func(_, message gjson.Result) bool {
		// A turn can be several messages: agents send their shared instructions as one, before the question.
		fromUser := message.Get("role").Str == "user"
		if found && !fromUser {
			return false
		}
		found = fromUser
		writeContent(hash, message.Get("content"), 0)
		return true
	})
	return found
}

// writeContent writes only what the model reads, so a string and a text block with a cache mark come out the same.
func writeContent(hash io.StringWriter, value gjson.Result, depth int) {
	switch {
	case value.Type == gjson.String:
		text := value.Str
		if strings.HasPrefix(text, messages.BillingLine) {
			_, text, _ = strings.Cut(text, "\n")
		}
		_, _ = hash.WriteString(text)
	case value.Type != gjson.JSON:
	case depth >= maxContentDepth:
		_, _ = hash.WriteString(value.Raw)
	default:
		value.ForEach(func(key, inner gjson.Result) bool {
			if key.Str != "type" && key.Str != "cache_control" && key.Str != "prompt_cache_breakpoint" {
				writeContent(hash, inner, depth+1)
			}
			return true
		})
	}
}
