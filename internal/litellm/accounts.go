package litellm

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/internal/config"
)

// account reads one deployment's way to its vendor.
type account struct {
	provider
	prefix string
	params setting
	// credential is a copy of the entry of credential_list that the deployment names.
	credential setting
}

func (a *account) take(key string) setting { return first(a.params.take(key), a.credential.take(key)) }

// addAccount returns the name of the provider that a deployment calls. The error says why Sluice cannot call it.
func (im *importer) addAccount(params setting, prefix, model string, onlyResponses bool) (string, error) {
	v, known := vendors[prefix]
	if !known {
		return "", errors.New("the import does not know its provider; if that has OpenAI's API, add it by hand")
	}
	a := account{prefix: prefix, params: params, provider: provider{API: v.api}, credential: params.take("")}
	if named := params.take("litellm_credential_name"); named.isSet() {
		if a.credential, known = im.credentials[named.text()]; !known {
			return "", errors.New("its credential is not in credential_list")
		}
		a.credential = a.credential.clone()
		defer a.credential.leaveOutRest()
	}
	base, key := a.baseAndKey(v)
	if err := a.locate(v, base, key, model); err != nil {
		return "", err
	}
	if onlyResponses {
		a.Dialects = []string{"responses"}
	} else if a.API == "" && !v.responses {
		a.Dialects = []string{"chat"}
	}
	headers := slices.Concat(a.take("extra_headers").fields(), a.take("headers").fields())
	organization := a.take("organization")
	if key.Text == "" && a.Auth == "" && v.key != "" {
		key.Text = fromEnvironment + v.key
	}
	// Deployments that agree in all of this are on one account.
	identity := fmt.Appendf(nil, "%q %q %q %q %q %q %q", a.API, a.BaseURL, a.Auth, a.APIVersion, a.Dialects, key.Text, organization.Text)
	for _, header := range headers {
		identity = fmt.Appendf(identity, " %q %q", header.Key, header.Text)
	}
	if name, exists := im.accounts[string(identity)]; exists {
		return name, nil
	}

	name := im.providerNames.unique(a.name(base), "-")
	a.APIKey, a.Headers = key.secret(name+"_KEY"), map[string]string{}
	if strings.ContainsAny(a.BaseURL, "@?") { // a login or a query may hold a secret
		a.BaseURL = base.secret(name + "_URL")
	}
	if organization.isSet() {
		a.Headers["OpenAI-Organization"] = organization.secret(name + "_ORGANIZATION")
	}
	for _, header := range headers {
		if headerName.MatchString(header.Key) {
			a.Headers[header.Key] = header.secret(name + "_" + header.Key)
		} else { // such as "X-Key:sk-1", whose key must not be shown
			header.fail("is no header's name; write a colon and a space after the name")
		}
	}
	im.accounts[string(identity)], im.out.Providers[name] = name, &a.provider
	return name, nil
}

var headerName = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)

// baseAndKey returns api_base and api_key. Where the vendor needs neither, LiteLLM still reads a variable that is set.
func (a *account) baseAndKey(v vendor) (base, key setting) {
	base, key = a.take("api_base"), a.take("api_key")
	vendorName := strings.ToUpper(a.prefix)
	// In the environment, OPENAI_BASE_URL more likely leads clients to the gateway itself.
	if base.im.variables[vendorName+"_BASE_URL"] != "" {
		base = base.orVariable(vendorName + "_BASE_URL")
	}
	if v.base == "" {
		base = base.orVariable(vendorName + "_API_BASE")
	}
	switch {
	case a.prefix == "vertex_ai" && key.isSet():
		key.remark("is left out: %s", cloudCredentials)
		key = a.take("api_key") // now absent
	case v.key == "" && a.prefix != "vertex_ai" && a.prefix != "bedrock":
		key = key.orVariable(vendorName + "_API_KEY")
	}
	return base, key
}

// locate sets the address, and the way to sign in unless that is a key.
func (a *account) locate(v vendor, base, key setting, model string) error {
	address, isVariable := base.written()
	switch {
	case isVariable:
		a.BaseURL = "${" + address + "}"
	case address != "":
		if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
			base.fail("must be a URL that starts with http:// or https://")
		}
		a.BaseURL = literal(strings.TrimRight(address, "/"))
	case v.base != "":
		a.BaseURL = "${" + v.base + "}"
	default:
		a.BaseURL = v.baseURL
	}
	switch a.prefix {
	case "anthropic":
		a.BaseURL = strings.TrimSuffix(a.BaseURL, "/v1/messages")
	case "ollama":
		a.BaseURL = strings.TrimSuffix(a.BaseURL, "/v1") + "/v1"
	case "gemini", "cohere":
		if base.isSet() {
			base.remark("LiteLLM calls the vendor's own API there; make base_url lead to its OpenAI-compatible one, as %s does", v.baseURL)
		}
	case "azure":
		a.atAzure(base, key, model)
	case "azure_ai":
		if strings.HasPrefix(model, "claude") {
			a.API, a.BaseURL = "anthropic", strings.TrimSuffix(a.BaseURL, "/v1/messages")
		} else {
			a.API, a.BaseURL = "azure", strings.TrimSuffix(a.BaseURL, "/models")
		}
	case "bedrock":
		return a.atBedrock(key, model)
	case "vertex_ai":
		return a.atVertex(model)
	}
	return nil
}

func (a *account) atAzure(base, key setting, model string) {
	var rest string
	a.BaseURL, rest, _ = strings.Cut(a.BaseURL, "/openai/deployments")
	if rest != "" && !strings.HasPrefix(rest+"/", "/"+model+"/") || strings.Contains(rest, "?") {
		base.remark("is cut off at /openai/deployments; check that the target's model is the deployment's name, and the api_version")
	}
	if version := a.take("api_version").orVariable("AZURE_API_VERSION").text(); !slices.Contains([]string{"v1", "preview", "latest"}, version) {
		a.APIVersion = literal(version)
	}
	if client := a.take("client_id"); client.isSet() && !key.isSet() {
		a.Auth = config.AuthEntra
		client.remark("is left out: Sluice signs in by Azure's own variables, such as AZURE_CLIENT_ID")
	}
}

func (a *account) atBedrock(key setting, model string) error {
	switch {
	case strings.Contains(model, "anthropic.") || strings.HasPrefix(model, "arn:"):
		a.API = "anthropic"
	case !strings.Contains(model, "openai."):
		return errors.New("Sluice calls Bedrock's models only in Anthropic's and OpenAI's formats") //nolint:staticcheck // it starts with a name
	}
	if !key.isSet() {
		a.Auth = config.AuthAWS
	}
	region := addressPart(a.take("aws_region_name"), "${AWS_REGION_NAME}")
	a.BaseURL = cmp.Or(a.BaseURL, "https://bedrock-runtime."+region+".amazonaws.com")
	return nil
}

func (a *account) atVertex(model string) error {
	if strings.HasPrefix(model, "claude") {
		a.API = "anthropic"
	} else if !strings.HasPrefix(model, "gemini") {
		return errors.New("the import knows only Claude and Gemini on Vertex AI")
	}
	project := addressPart(a.take("vertex_project"), "${VERTEXAI_PROJECT}")
	// The host depends on the location, so a variable is read now if it is set.
	stated := a.take("vertex_location").orVariable("VERTEXAI_LOCATION")
	location := addressPart(stated, "us-central1")
	if name, isVariable := stated.written(); isVariable {
		value, _ := stated.im.variable(name)
		location = cmp.Or(url.PathEscape(value), location)
	}
	host := location + "-aiplatform.googleapis.com"
	switch location {
	case "global":
		host = "aiplatform.googleapis.com"
	case "us", "eu":
		host = "aiplatform." + location + ".rep.googleapis.com"
	}
	a.Auth, a.BaseURL = config.AuthGoogle, cmp.Or(a.BaseURL, "https://"+host+"/v1/projects/"+project+"/locations/"+location)
	return nil
}

// addressPart returns a part of a cloud's address. A variable stays one.
func addressPart(s setting, usual string) string {
	text, isVariable := s.written()
	if isVariable {
		return "${" + text + "}"
	}
	return cmp.Or(url.PathEscape(text), usual)
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_.]+`)

func plainName(text string) string { return strings.Trim(notInName.ReplaceAllString(text, "-"), "-.") }

// name is the vendor's, or that of the deployment's own server.
func (a *account) name(base setting) string {
	address, err := url.Parse(base.Text)
	if err != nil || address.Host == "" || strings.Contains(address.Host, a.prefix+".") && a.prefix != "azure" && !strings.HasSuffix(address.Host, ".azure.com") {
		return a.prefix
	}
	host := strings.TrimPrefix(address.Hostname(), "api.")
	if label, _, _ := strings.Cut(host, "."); strings.Trim(label, "0123456789") != "" {
		host = label
	}
	return cmp.Or(plainName(host+"-"+address.Port()), a.prefix)
}
