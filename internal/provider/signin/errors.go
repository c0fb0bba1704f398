package signin

import (
	"errors"
	"fmt"
	"net"
	"regexp"
)

// Error says why there is no credential. It never wraps a library's error, whose text can quote a token service's
// reply, a file or an address.
type Error struct{ cause string }

func (e *Error) Error() string { return e.cause }

var (
	errSlow     = &Error{"the credential source did not answer in time"}
	errNotFound = &Error{"no credentials were found, or they cannot be read"}
)

// knownCode matches the names that token services give their refusals. It admits no free text.
var knownCode = regexp.MustCompile(`\b(AADSTS\d{4,8}|invalid_(grant|client|scope|target|request)|unauthorized_client|` +
	`AccessDenied|ExpiredToken(Exception)?|InvalidIdentityToken|InvalidClientTokenId|IDPRejectedClaim)\b`)

// describe words a library's error. status is that of the token service's reply, or 0.
func describe(err error, status int) *Error {
	code := knownCode.FindString(err.Error())
	switch {
	case status != 0 && code != "":
		return &Error{fmt.Sprintf("the token service answered with status %d (%s)", status, code)}
	case status != 0:
		return &Error{fmt.Sprintf("the token service answered with status %d", status)}
	case code != "":
		return &Error{fmt.Sprintf("the token service refused (%s)", code)}
	}
	if _, ok := errors.AsType[*net.OpError](err); ok {
		return &Error{"no credential source could be reached"}
	}
	return &Error{"no source in the credential chain gave a credential"}
}
