package subjects

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"unsafe"

	"github.com/google/uuid"
)

const idBytes = len(uuid.UUID{})

// NewID returns a kind and a version 7 UUID, such as job_019b59a1c3e07d4f8a6c5b4a39281706. Such ids
// rise with time, so the ledger adds to the end of its index and not all over it.
func NewID(kind string) string {
	id := uuid.Must(uuid.NewV7())
	return kind + "_" + hex.EncodeToString(id[:])
}

// DerivedID returns the same id for the same parts, so that a repeated step makes no second job.
func DerivedID(kind string, parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:", len(part))
		hash.Write(unsafe.Slice(unsafe.StringData(part), len(part))) //nolint:gosec // a part can be a large body, and Write only reads
	}
	return kind + "_" + hex.EncodeToString(hash.Sum(nil)[:idBytes])
}

// IsID reports whether text has the form of an id of that kind, and so is safe in a subject.
func IsID(kind, text string) bool {
	digits, ok := strings.CutPrefix(text, kind+"_")
	return ok && len(digits) == 2*idBytes && strings.Trim(digits, "0123456789abcdef") == ""
}
