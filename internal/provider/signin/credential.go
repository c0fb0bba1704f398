package signin

import (
	"net/http"
	"strings"
	"time"
	"unicode"
)

// Credential is a bearer token, or AWS's keys. It is never changed.
type Credential struct {
	// Project is the Google project that the credential belongs to, if it names one.
	Project string

	token, quotaProject string
	aws                 awsKeys
	expires             time.Time
}

// Sign adds the credential to a request whose URL and body are final.
func (c *Credential) Sign(r *http.Request, body []byte) error {
	if c.token == "" {
		return c.aws.sign(r, body)
	}
	r.Header.Set("Authorization", "Bearer "+c.token)
	if c.quotaProject != "" && r.Header.Get("X-Goog-User-Project") == "" {
		r.Header.Set("X-Goog-User-Project", c.quotaProject)
	}
	return nil
}

// Secrets lists what a provider's error could quote. Some are empty.
func (c *Credential) Secrets() []string {
	return []string{c.token, c.aws.keys.AccessKeyID, c.aws.keys.SessionToken}
}

func (c *Credential) sameAs(other *Credential) bool {
	mine, its := &c.aws.keys, &other.aws.keys
	return c.token == other.token &&
		mine.AccessKeyID == its.AccessKeyID && mine.SecretAccessKey == its.SecretAccessKey && mine.SessionToken == its.SessionToken
}

func (c *Credential) fitsHeaders() bool {
	all := strings.Join(c.Secrets(), "")
	return all != "" && !strings.ContainsFunc(all+c.quotaProject, unicode.IsControl)
}
