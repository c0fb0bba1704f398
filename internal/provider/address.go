package provider

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/internal/provider/wire/middle"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// address knows where a provider's routes are.
type address struct {
	site
	api     wire.API
	version string
	// base is the URL to which a route's path is appended, without the route's /v1.
	base url.URL
	// fixed is the operator's query, which a caller cannot override.
	fixed url.Values
}

func newAddress(p config.Provider) (address, error) {
	base, err := url.Parse(p.BaseURL)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		// The parser's error would quote the URL, which may hold a secret.
		return address{}, errors.New("base_url is not an http or https URL")
	}
	a := address{api: wire.API(cmp.Or(p.API, string(wire.OpenAI))), version: p.APIVersion, base: *base, fixed: base.Query()}
	path := strings.TrimRight(base.EscapedPath(), "/")
	a.site, path, err = findSite(p, base, path)
	switch {
	case err != nil:
		return address{}, err
	case a.api == wire.OpenAI || a.byModel:
	case a.api == wire.Anthropic:
		path = strings.TrimSuffix(path, "/v1") + "/v1"
	case a.api != wire.Azure:
		return address{}, fmt.Errorf("api %q is none of openai, azure and anthropic", p.API)
	case strings.Contains(path, "/openai/deployments"):
		return address{}, errors.New("base_url must end before /deployments; a target's model names the deployment")
	case a.isClassicAzure():
		path = strings.TrimSuffix(strings.TrimSuffix(path, "/v1"), "/openai") + "/openai"
		a.fixed.Set("api-version", a.version)
	case !strings.HasSuffix(path, "/v1"):
		path = strings.TrimSuffix(path, "/openai") + "/openai/v1"
	}
	a.base.RawPath, a.base.RawQuery, a.base.Fragment = path, a.fixed.Encode(), ""
	a.base.Path, _ = url.PathUnescape(path) // it was escaped just above
	return a, nil
}

func (a *address) isClassicAzure() bool { return a.api == wire.Azure && a.version != "" }

func (a *address) quirks(provider string) middle.Quirks {
	return middle.Quirks{Origin: middle.NewOrigin(provider, a.base.Host), OpenAI: a.isOpenAIs(), ShortIDs: strings.HasSuffix(a.base.Hostname(), "mistral.ai")}
}

// isOpenAIs reports whether the server knows OpenAI's newer fields, such as max_completion_tokens.
func (a *address) isOpenAIs() bool {
	if a.isClassicAzure() {
		return a.version >= "2024-09"
	}
	host := a.base.Hostname()
	return a.api == wire.Azure || strings.HasSuffix(host, "api.openai.com") || strings.HasSuffix(host, ".openai.azure.com")
}

// locate returns the URL for a call.
func (a *address) locate(exchange *wire.Exchange, call Call) (*url.URL, error) {
	if a.cloud == vertex || a.cloud == bedrock {
		return a.cloudRoute(exchange.Endpoint, call.model(), call.Stream)
	}
	path, query := strings.TrimPrefix(string(exchange.Endpoint), "/v1"), call.Query
	if exchange.Translated() {
		query = "" // it was meant for another API
	}
	if a.isClassicAzure() && exchange.Endpoint.Main() != wire.Responses {
		deployment := call.Model
		if deployment == "" {
			deployment = rawjson.View(call.Body).Get("model").Str
		}
		// The name can come from the caller, through a model pattern, so it must stay one segment of the path.
		if strings.ContainsAny(deployment, `/\`) || strings.Trim(deployment, ".") == "" {
			return nil, &wire.RequestError{Code: wire.CodeInvalidRequest, Message: "model is not the name of an Azure deployment.", Param: "model"}
		}
		path = "/deployments/" + deployment + path
	}
	return a.at(path, query), nil
}

func (a *address) at(path, query string) *url.URL {
	u := a.base
	u.User = nil
	u.Path += path
	u.RawPath += (&url.URL{Path: path}).EscapedPath()
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		pair = a.passable(pair)
		if pair != "" {
			u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+pair, "&")
		}
	}
	return &u
}

// passable returns one pair of the caller's query, safely escaped, or "" if it is not to be passed on.
func (a *address) passable(pair string) string {
	rawName, rawValue, hasValue := strings.Cut(pair, "=")
	name, nameErr := url.QueryUnescape(rawName)
	value, valueErr := url.QueryUnescape(rawValue)
	switch lower := strings.ToLower(name); {
	case a.cloud == vertex || a.cloud == bedrock: // they read credentials and billing from it
		return ""
	case nameErr != nil || valueErr != nil || a.fixed.Has(name) || a.fixed.Has(lower):
		return ""
	case lower == "key" || lower == "api_key" || lower == "api-key" || lower == "token" || lower == "access_token":
		return ""
	case hasValue:
		return url.QueryEscape(name) + "=" + url.QueryEscape(value)
	}
	return url.QueryEscape(name)
}
