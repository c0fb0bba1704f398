package testbed

import (
	"fmt"
	"net/http"
	"strings"
)

// SimulateAll is Simulate with the routes below /v1/responses, which know every id.
func (c *Call) SimulateAll() {
	_, rest, found := strings.Cut(c.Path, "/responses/")
	switch {
	case !found:
		c.Simulate()
	case rest == "input_tokens":
		c.Status(http.StatusOK, nil, `{"object":"response.input_tokens","input_tokens":42}`)
	case rest == "compact":
		c.Status(http.StatusOK, nil, fmt.Sprintf(`{"id":"resp_compacted","object":"response.compaction","created_at":1,
			"output":[{"type":"compaction","id":"cmp_1","encrypted_content":"sealed-%d"}],
			"usage":{"input_tokens":900,"output_tokens":30,"total_tokens":930}}`, c.At.UnixNano()))
	case c.Method == http.MethodDelete:
		c.Status(http.StatusOK, nil, fmt.Sprintf(`{"id":%q,"object":"response","deleted":true}`, rest))
	case strings.HasSuffix(rest, "/input_items"):
		c.Status(http.StatusOK, nil, `{"object":"list","data":[],"has_more":false}`)
	default:
		c.Status(http.StatusOK, nil, fmt.Sprintf(`{"id":%q,"object":"response","status":"completed","output":[]}`, rest))
	}
}
