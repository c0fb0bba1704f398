package simulator

import (
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

var (
	noPreviousResponse = errorKind{http.StatusBadRequest, "invalid_request_error", "previous_response_not_found", "invalid_request_error"}
	noItem             = errorKind{http.StatusNotFound, "invalid_request_error", "item_not_found", "not_found_error"}
)

// storedAnswers holds the ids of the responses that a server has stored. A response and its item differ only in
// their ids' prefixes.
type storedAnswers struct{ ids sync.Map }

func (s *storedAnswers) add(a *Answer) {
	if a.request.Route == Responses && !a.request.unstored {
		s.ids.Store(a.id, nil)
	}
}

func (s *storedAnswers) has(prefix, id string) bool {
	id, hasPrefix := strings.CutPrefix(id, prefix)
	_, found := s.ids.Load(id)
	return hasPrefix && found
}

// lacks returns the error for a request that names a response or an item which is not stored, or no message.
func (s *storedAnswers) lacks(request *Request) (kind errorKind, message string) {
	if request.previous != "" && !s.has("resp_", request.previous) {
		return noPreviousResponse, fmt.Sprintf("Previous response with id %q not found.", request.previous)
	}
	for _, item := range request.input.Array() {
		id, itemType := item.Get("id"), item.Get("type")
		isReference := itemType.Str == "item_reference" || itemType.Type == gjson.Null && !item.Get("role").Exists()
		if id.Exists() && isReference && !s.has("msg_", id.Str) {
			return noItem, fmt.Sprintf("Item with id %q not found.", id.Str)
		}
	}
	return errorKind{}, ""
}
