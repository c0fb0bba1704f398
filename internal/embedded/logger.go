package embedded

import (
	"fmt"
	"log/slog"
	"regexp"
	"sync/atomic"
)

// failedWrite matches what the server logs when it gives up on a stream, or cannot open one for lack of room.
var failedWrite = regexp.MustCompile(`(?i)critical write error|no space left on device|quota exceeded|not enough space`)

// logger passes the server's log on. Its notices are routine, so they count as debug.
type logger struct {
	log   *slog.Logger
	fatal chan<- error
	// writeFailed is set from the log, which is the only place where the server reports every such failure.
	writeFailed *atomic.Bool
}

func (l logger) Noticef(format string, v ...any) { l.log.Debug("nats: " + fmt.Sprintf(format, v...)) }
func (l logger) Warnf(format string, v ...any)   { l.report(l.log.Warn, fmt.Sprintf(format, v...)) }
func (l logger) Errorf(format string, v ...any)  { l.report(l.log.Error, fmt.Sprintf(format, v...)) }
func (l logger) Debugf(string, ...any)           {}
func (l logger) Tracef(string, ...any)           {}

func (l logger) report(log func(string, ...any), message string) {
	log("nats: " + message)
	if failedWrite.MatchString(message) {
		l.writeFailed.Store(true)
	}
}

func (l logger) Fatalf(format string, v ...any) {
	l.Errorf(format, v...)
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
	}
}
