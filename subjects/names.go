// Package subjects is all that Sluice keeps on or sends over NATS: the names, the messages,
// the streams and buckets, and typed access to them. The edge, the workers and the recorder
// meet here and nowhere else.
//
// A message is one line of JSON that carries a format version. Where it has a body, the body's
// own bytes follow on the next line, so nothing is encoded twice and the nats CLI shows both.
package subjects

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	queueStream    = "SLUICE_QUEUE"
	outcomesStream = "SLUICE_OUTCOMES"
	usageStream    = "SLUICE_USAGE"
	chunksStream   = "SLUICE_CHUNKS"
	journalStream  = "SLUICE_JOURNAL"
	timersStream   = "SLUICE_TIMERS"
	intakeStream   = "SLUICE_INTAKE"

	jobsBucket    = "SLUICE_JOBS"
	quotasBucket  = "SLUICE_QUOTAS"
	keysBucket    = "SLUICE_KEYS"
	tenantsBucket = "SLUICE_TENANTS"
	batchesBucket = "SLUICE_BATCHES"
	ownersBucket  = "SLUICE_OWNERS"
	blobsBucket   = "SLUICE_BLOBS"
)

// Stored subjects.
const (
	queuePrefix   = "sluice.queue."         // <quota>.<priority>.<tenant>, and .<branch> if it has one
	placePrefix   = "sluice.queue.waiting." // <tenant>; one token shorter than a lane, so no consumer pulls it
	donePrefix    = "sluice.done."          // <tenant>.<job>.<status>
	chunksPrefix  = "sluice.chunks."        // <job>.<call>
	journalPrefix = "sluice.journal."       // <edge> or <edge>-off
	timerPrefix   = "sluice.timer.set."     // <job>.<kind>
	duePrefix     = "sluice.timer.due."     // <job>.<kind>
	intakePrefix  = "sluice.intake.v1."     // <tenant>
	usageSubject  = "sluice.usage"
)

// Subjects on core NATS. A notification is a copy that a stream republishes of each message that it stores. "bell"
// and "pulse" are part of the wire format, so they cannot be renamed.
const (
	queueNotify      = "sluice.bell.queue."
	doneNotify       = "sluice.bell.done."
	chunksNotify     = "sluice.bell.chunks."
	readyNotify      = "sluice.bell.ready." // <job>
	offerSubject     = "sluice.workers.offer"
	abortSubject     = "sluice.workers.abort"
	pollSubject      = "sluice.workers.poll"
	askSubject       = "sluice.workers.ask"
	workerPrefix     = "sluice.worker." // <worker>
	edgePrefix       = "sluice.edge."   // <edge>
	heartbeatSubject = "sluice.pulse"
	workersGroup     = "workers"
	// Processes send their reports here. The first release's NATS permissions already allow both subjects.
	allWorkersSubject = workerPrefix + "all"
	allEdgesSubject   = edgePrefix + "all"
)

// escape turns any text into one token of a subject or key. Different texts give different tokens. Letters,
// digits, "-", "_" and "/" stay, any other byte becomes "=" and two hex digits, and the empty text becomes "=".
func escape(text string) string {
	if text == "" {
		return "="
	}
	if !strings.ContainsFunc(text, needsEscape) {
		return text
	}
	var token strings.Builder
	for _, c := range []byte(text) {
		if needsEscape(rune(c)) {
			fmt.Fprintf(&token, "=%02X", c)
		} else {
			token.WriteByte(c)
		}
	}
	return token.String()
}

func needsEscape(c rune) bool {
	plain := c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '-' || c == '_' || c == '/'
	return !plain
}

// unescape undoes escape. An "=" that starts no escape stays, since outside publishers write tokens too.
func unescape(token string) string {
	if token == "=" {
		return ""
	}
	if !strings.Contains(token, "=") {
		return token
	}
	var text strings.Builder
	for i := 0; i < len(token); i++ {
		if token[i] == '=' && i+2 < len(token) {
			if c, err := strconv.ParseUint(token[i+1:i+3], 16, 8); err == nil {
				text.WriteByte(byte(c))
				i += 2
				continue
			}
		}
		text.WriteByte(token[i])
	}
	return text.String()
}

// orAny is the token that matches a name, or every name if it is empty.
func orAny(name string) string {
	if name == "" {
		return "*"
	}
	return escape(name)
}
