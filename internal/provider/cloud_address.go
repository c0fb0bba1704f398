package provider

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

// cloud is whose rules apply to a provider's routes, bodies and errors.
type cloud int

const (
	noCloud cloud = iota
	azure
	vertex
	bedrock
)

// site is what base_url and auth say about a provider in a cloud.
type site struct {
	cloud cloud
	// host is the name that the cloud is asked by. Behind a proxy, that is the operator's Host header.
	host string
	// byModel is set where Claude's routes name the model: Vertex AI's rawPredict, and Bedrock's invoke.
	byModel bool
	// service and region are Bedrock's. The region is empty unless the host names it.
	service, region string
}

// ownProject stands in a Vertex path for the project of the credentials, which is known only after signing in.
const ownProject = "/projects/-/"

var (
	bedrockHost = regexp.MustCompile(`(?:^|\.)bedrock-(runtime|mantle)(?:-fips)?\.([a-z]+(?:-[a-z]+)+-\d+)\.`)
	vertexHost  = regexp.MustCompile(`^(?:([a-z0-9-]+)-)?aiplatform\.(?:([a-z]+)\.rep\.)?googleapis\.com$`)
	// vertexPath matches a location's path, and what users may copy after it.
	vertexPath = regexp.MustCompile(`^(.*/projects/[^/]+/locations/[^/]+)(?:/publishers/anthropic(?:/models)?|/endpoints/openapi)?$`)
)

// findSite tells a provider's cloud, and completes the escaped path of its base_url.
func findSite(p config.Provider, base *url.URL, path string) (s site, _ string, err error) {
	s.host = strings.ToLower(base.Hostname())
	for name, value := range p.Headers {
		if strings.EqualFold(name, "Host") {
			s.host = strings.ToLower((&url.URL{Host: value}).Hostname())
		}
	}
	claude, foundry := wire.API(p.API) == wire.Anthropic, strings.HasSuffix(s.host, ".services.ai.azure.com")
	switch {
	case p.Auth == config.AuthEntra || claude && foundry:
		s.cloud = azure
		if claude && foundry && path == "" {
			path = "/anthropic"
		}
	case wire.API(p.API) == wire.Azure:
	case p.Auth == config.AuthAWS || bedrockHost.MatchString(s.host) || claude && strings.HasSuffix(path, "/model"):
		path = s.atBedrock(path, claude)
	case p.Auth == config.AuthGoogle || vertexHost.MatchString(s.host) || claude && vertexPath.MatchString(path):
		path, err = s.atVertex(path, claude, p.Auth == config.AuthGoogle)
	}
	return s, path, err
}

func (s *site) atBedrock(path string, claude bool) string {
	hasMessages := strings.HasSuffix(strings.TrimSuffix(path, "/v1"), "/anthropic")
	mantle := hasMessages || !claude && path == "/v1"
	if found := bedrockHost.FindStringSubmatch(s.host); found != nil {
		mantle, s.region = found[1] == "mantle", found[2]
	}
	s.cloud, s.service = bedrock, "bedrock"
	if mantle {
		s.service = "bedrock-mantle"
	}
	switch {
	case claude && !mantle && !hasMessages:
		s.byModel = true
		return strings.TrimSuffix(path, "/model")
	case claude:
		return cmp.Or(path, "/anthropic")
	}
	return cmp.Or(path, "/openai/v1")
}

// atVertex returns the path of the location, below which are both Claude's routes and Gemini's.
func (s *site) atVertex(path string, claude, signsIn bool) (string, error) {
	s.cloud, s.byModel = vertex, true
	if found := vertexPath.FindStringSubmatch(path); found != nil {
		return found[1], nil
	}
	if !slices.Contains([]string{"", "/v1", "/v1beta1"}, path) {
		s.byModel = false // such as a model that the user has deployed
		return path, nil
	}
	project, location := os.Getenv("GOOGLE_CLOUD_PROJECT"), os.Getenv("GOOGLE_CLOUD_LOCATION")
	if claude {
		project, location = cmp.Or(os.Getenv("ANTHROPIC_VERTEX_PROJECT_ID"), project), cmp.Or(os.Getenv("CLOUD_ML_REGION"), location)
	}
	if found := vertexHost.FindStringSubmatch(s.host); found != nil {
		location = cmp.Or(found[1], found[2], "global")
	}
	if location == "" || project == "" && !signsIn {
		return "", errors.New("base_url must end in /v1/projects/PROJECT/locations/LOCATION, unless GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION are set")
	}
	return cmp.Or(path, "/v1") + "/projects/" + url.PathEscape(cmp.Or(project, "-")) + "/locations/" + url.PathEscape(location), nil
}

// A model's name can come from the caller, through a pattern, so it must stay one segment of the path.
var (
	vertexModel  = regexp.MustCompile(`^\w[\w.@-]{0,255}$`)
	bedrockModel = regexp.MustCompile(`^\w[\w.:/-]{0,999}$`) // an id or an ARN
)

// cloudRoute returns the URL of a route at Vertex AI or Bedrock.
func (a *address) cloudRoute(e wire.Endpoint, model string, stream bool) (*url.URL, error) {
	path := strings.TrimPrefix(string(e), "/v1")
	switch {
	case !a.byModel:
	case !isClaudes(e) && a.cloud == vertex:
		path = "/endpoints/openapi" + path
	case !isClaudes(e):
		path = "/openai/v1" + path
	case a.cloud == vertex && e == wire.CountTokens:
		path = "/publishers/anthropic/models/count-tokens:rawPredict"
	case a.cloud == vertex && vertexModel.MatchString(model):
		path = "/publishers/anthropic/models/" + model + either(stream, ":streamRawPredict", ":rawPredict")
	case a.cloud == bedrock && bedrockModel.MatchString(model) && !strings.Contains(model, ".."):
		u, method := a.at("/model/", ""), either(stream, "/invoke-with-response-stream", "/invoke")
		u.Path += model + method
		u.RawPath += url.QueryEscape(model) + method // as AWS's clients do, this escapes colons too
		return u, nil
	default:
		return nil, &wire.RequestError{Code: wire.CodeInvalidRequest, Message: "model is not the id of a model in this cloud.", Param: "model"}
	}
	return a.at(path, ""), nil
}

// modelName completes a Gemini model's name with its publisher, which Vertex AI requires.
func (s *site) modelName(model string) string {
	if s.cloud == vertex && s.byModel && strings.HasPrefix(model, "gemini") {
		return "google/" + model
	}
	return model
}

// invokes reports whether Claude is called by Bedrock's invoke routes.
func (s *site) invokes() bool { return s.cloud == bedrock && s.byModel }

func isClaudes(e wire.Endpoint) bool { return e == wire.Messages || e == wire.CountTokens }

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
