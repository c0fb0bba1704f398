package provider

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

// anthropicVersion is the last one under which temperature, top_p and top_k are accepted.
const anthropicVersion = "2023-06-01"

// account holds a provider's credentials.
type account struct {
	address address
	keyFile string
	key     atomic.Pointer[string]
	headers http.Header
	// basic is the Authorization header for a user and password in base_url.
	basic   string
	secrets []string
}

func newAccount(p config.Provider, at address) (*account, error) {
	a := &account{address: at, keyFile: p.APIKeyFile, headers: http.Header{}, secrets: secretsIn(&at.base)}
	key := strings.TrimSpace(p.APIKey)
	if hasControl(key) {
		return nil, errors.New("api_key holds a control character")
	}
	if a.keyFile != "" {
		var err error
		key, err = readKey(a.keyFile)
		if err != nil {
			return nil, err
		}
	}
	a.key.Store(&key)
	for name, value := range p.Headers {
		value = strings.TrimSpace(value)
		if hasControl(value) {
			return nil, fmt.Errorf("header %s holds a control character", name)
		}
		a.headers.Set(name, value)
		_, credential, _ := strings.Cut(value, " ")
		a.secrets = append(a.secrets, value, credential)
	}
	if user := at.base.User; user != nil {
		password, _ := user.Password()
		encoded := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		a.basic, a.secrets = "Basic "+encoded, append(a.secrets, user.Username(), password, encoded)
	}
	return a, nil
}

func readKey(file string) (string, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("read api_key_file: %w", err)
	}
	key := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
	if key == "" || hasControl(key) {
		return "", fmt.Errorf("api_key_file %s does not hold one key on one line", file)
	}
	return key, nil
}

// currentKey reads the key's file on every call, which costs little more than a stat. While the file is missing or
// empty, as during a rotation, it returns the last key.
func (a *account) currentKey() string {
	if a.keyFile != "" {
		if key, err := readKey(a.keyFile); err == nil {
			a.key.Store(&key)
		}
	}
	return *a.key.Load()
}

// sign adds the credentials and the operator's headers, and returns the key that it used.
func (a *account) sign(h http.Header) string {
	key, api := a.currentKey(), a.address.api
	if a.basic != "" {
		h.Set("Authorization", a.basic)
	}
	isEntraToken := strings.HasPrefix(key, "eyJ")
	switch {
	case key == "":
	case api == wire.Anthropic && !a.address.byModel:
		h.Set("X-Api-Key", key)
	case api == wire.Azure && !isEntraToken:
		h.Set("Api-Key", key)
		if !a.address.isClassicAzure() {
			h.Set("Authorization", "Bearer "+key)
		}
	default:
		h.Set("Authorization", "Bearer "+key)
	}
	if api == wire.Anthropic && h.Get("Anthropic-Version") == "" {
		h.Set("Anthropic-Version", cmp.Or(a.address.version, anthropicVersion))
	}
	for name, values := range a.headers {
		if name == "Anthropic-Beta" { // a list, so the caller's features and the operator's both apply
			values = []string{strings.Join(append(h[name], values...), ",")}
		}
		h[name] = values
	}
	return key
}

// secretsIn lists the parts of a URL's query and path to redact. Any of them could be a secret, so it leaves out
// only the API version and the words that are common in providers' paths.
func secretsIn(base *url.URL) []string {
	var secrets []string
	for name, values := range base.Query() {
		if name != "api-version" {
			secrets = append(secrets, values...)
		}
	}
	common := []string{"openai", "anthropic", "v1beta", "models", "inference", "compatible-mode", "projects", "locations", "global"}
	for segment := range strings.SplitSeq(base.Path, "/") {
		if !slices.Contains(common, segment) {
			secrets = append(secrets, segment)
		}
	}
	return secrets
}

// redact removes the secrets from an error's body, in plain, JSON-escaped and URL-escaped form.
func (a *account) redact(body []byte, sentWith ...string) []byte {
	// Anything shorter is a placeholder or a flag, and would match ordinary words.
	const shortestSecret = 6
	secrets := slices.Concat(sentWith, a.secrets)
	slices.SortFunc(secrets, func(x, y string) int { return len(y) - len(x) })
	for _, secret := range secrets {
		if len(secret) < shortestSecret {
			break
		}
		quoted := gjson.AppendJSONString(nil, secret)
		inJSON := string(quoted[1 : len(quoted)-1])
		for _, spelling := range [...]string{secret, inJSON, strings.ReplaceAll(inJSON, "/", `\/`), url.QueryEscape(secret), url.PathEscape(secret)} {
			body = bytes.ReplaceAll(body, []byte(spelling), []byte("[redacted]"))
		}
	}
	return body
}
