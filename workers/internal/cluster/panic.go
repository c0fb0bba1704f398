package cluster

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// ReportPanic logs and counts a panic. The deferred function that has recovered it calls this, so that the stack is the panic's.
func (n *Node) ReportPanic(value any) {
	// Only the runtime's own messages are sure to hold no prompt or key.
	what := fmt.Sprintf("a value of type %T", value)
	if err, ok := value.(runtime.Error); ok {
		what = err.Error()
	}
	n.Metrics.Panics.Inc()
	n.Log.Error("recovered from a panic; please report it", "panic", what, "stack", string(debug.Stack()))
}
