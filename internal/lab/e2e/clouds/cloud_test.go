package clouds

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/wiretest"
	"github.com/sluice-llm/sluice/internal/simulator"
)

const (
	location   = "/v1/projects/my-project/locations/us-east5"
	profile    = "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.claude-v1:0"
	invoke     = "/model/arn%3Aaws%3Abedrock%3Aeu-west-1%3A123456789012%3Ainference-profile%2Feu.claude-v1%3A0"
	bedrockKey = "secret-bedrock-api-key"

	accessKeyID, secretAccessKey = "AKIDEXAMPLE", "secret-access-key"
)

// route is one path of a cloud, and what it requires.
type route struct {
	// scope is that of a bearer token, and signedFor the region and service of a signature.
	scope, signedFor string
	// serves is the simulator's route. version is the body's anthropic_version.
	serves, version string
	// model is the body's. It is empty where the path names it.
	model string
}

const chatPath, responsesPath, messagesPath, countPath = "/v1/chat/completions", "/v1/responses", "/v1/messages", "/v1/messages/count_tokens"

var (
	vertexClaude = route{scope: googleScope, serves: messagesPath, version: "vertex-2023-10-16"}
	invoked      = route{signedFor: "eu-west-1/bedrock", serves: messagesPath, version: "bedrock-2023-05-31"}

	routes = map[string]route{
		"/openai/v1/chat/completions":                                              {scope: openAIScope, serves: chatPath, model: "deployment"},
		"/openai/v1/responses":                                                     {scope: openAIScope, serves: responsesPath, model: "deployment"},
		"/foundry/anthropic/v1/messages":                                           {scope: foundryScope, serves: messagesPath, model: "claude"},
		"/anthropic/v1/messages":                                                   {signedFor: "eu-west-1/bedrock-mantle", serves: messagesPath, model: "anthropic.claude"},
		"/runtime/openai/v1/chat/completions":                                      {signedFor: "us-west-2/bedrock", serves: chatPath, model: "openai.gpt"},
		"/runtime/openai/v1/responses":                                             {signedFor: "us-west-2/bedrock", serves: responsesPath, model: "openai.gpt"},
		invoke + "/invoke":                                                         invoked,
		invoke + "/invoke-with-response-stream":                                    invoked,
		location + "/publishers/anthropic/models/claude@20251001:rawPredict":       vertexClaude,
		location + "/publishers/anthropic/models/claude@20251001:streamRawPredict": vertexClaude,
		location + "/publishers/anthropic/models/count-tokens:rawPredict": {
			scope: googleScope, serves: countPath, version: "vertex-2023-10-16", model: "claude@20251001",
		},
		"/v1/projects/own-project/locations/europe-west4/endpoints/openapi/chat/completions": {scope: googleScope, serves: chatPath, model: "google/gemini"},
	}
)

// cloud checks each request as the clouds do, and lets the simulator answer.
type cloud struct {
	t      *testing.T
	url    string
	issuer *issuer
	model  http.Handler

	mu sync.Mutex
	// refused counts the requests with a bad credential. used has the good ones, by scope or service.
	refused int
	used    map[string][]string
}

func newCloud(t *testing.T, issuer *issuer) *cloud {
	c := &cloud{t: t, issuer: issuer, model: simulator.New(simulator.Options{}), used: map[string][]string{}}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

// config has a provider and a model for each way into a cloud. More may be appended to models.
func (c *cloud) config() string {
	return strings.NewReplacer("URL", c.url, "FAST", "limits: {rpm: 600000}").Replace(`
log: {level: debug}
providers:
  azure: {api: azure, auth: entra, base_url: "URL", FAST}
  foundry: {api: anthropic, auth: entra, base_url: "URL/foundry/anthropic", FAST}
  vertex: {api: anthropic, auth: google, base_url: "URL` + location + `", FAST}
  gemini: {auth: google, base_url: "URL/v1", headers: {Host: europe-west4-aiplatform.googleapis.com}, FAST}
  invoke: {api: anthropic, auth: aws, base_url: "URL", FAST}
  mantle: {api: anthropic, auth: aws, base_url: "URL/anthropic", FAST}
  runtime: {auth: aws, base_url: "URL/runtime/openai/v1", headers: {Host: bedrock-runtime.us-west-2.amazonaws.com}, FAST}
  keyed: {api: anthropic, api_key: ` + bedrockKey + `, base_url: "URL/model", FAST}
models:
  azure: [{provider: azure, model: deployment}]
  foundry: [{provider: foundry, model: claude}]
  vertex: [{provider: vertex, model: claude@20251001}]
  gemini: [{provider: gemini, model: gemini}]
  invoke: [{provider: invoke, model: "` + profile + `"}]
  mantle: [{provider: mantle, model: anthropic.claude}]
  runtime: [{provider: runtime, model: openai.gpt}]
  keyed: [{provider: keyed, model: "` + profile + `"}]
`)
}

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	path, _, _ := strings.Cut(r.RequestURI, "?")
	route, known := routes[path]
	if mistake := route.mistakeIn(r, gjson.ParseBytes(body)); !known || mistake != "" {
		c.t.Errorf("%s (known: %t): %s", r.RequestURI, known, mistake)
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	if !c.admits(route, r, body) {
		route.refuse(w, r)
		return
	}
	if route.scope == "" && route.version != "" && strings.Contains(gjson.GetBytes(body, "anthropic_beta").Raw, "novel") {
		w.Header().Set("X-Amzn-Errortype", "ValidationException:http://internal.amazon.com/coral/com.amazon.bedrock/")
		http.Error(w, `{"message":"invalid beta flag"}`, http.StatusBadRequest)
		return
	}
	if strings.HasSuffix(path, "-response-stream") {
		body, _ = sjson.SetBytes(body, "stream", true)
		w = &framer{ResponseWriter: w}
	}
	body, _ = sjson.SetBytes(body, "model", "simulated")
	c.model.ServeHTTP(w, httptest.NewRequestWithContext(r.Context(), http.MethodPost, route.serves, bytes.NewReader(body)))
}

func (route route) mistakeIn(r *http.Request, body gjson.Result) string {
	version := body.Get("anthropic_version").Str
	if route.version != "" && strings.HasPrefix(version, "20") && version > "2023-06-01" { // the SDKs copy a later date as it is
		version = route.version
	}
	switch {
	case body.Get("model").Str != route.model || version != route.version:
		return "the model or the version is wrong in " + body.Raw
	case r.Header.Get("X-Api-Key") != "" || r.Header.Get("Api-Key") != "":
		return "it has a key"
	case (route.version == "" && route.serves == messagesPath) != (r.Header.Get("Anthropic-Version") != ""):
		return "the version's header is missing, or has stayed"
	case route.version != "" && r.URL.RawQuery != "":
		return "it has a query"
	case route == invoked && (body.Get("stream").Exists() || r.Header.Get("Anthropic-Beta") != ""):
		return "it has stream, or betas in a header"
	case route == vertexClaude && body.Get("stream").Bool() != strings.HasSuffix(r.URL.Path, ":streamRawPredict"):
		return "stream does not fit the route"
	}
	return ""
}

func (c *cloud) admits(route route, r *http.Request, body []byte) (valid bool) {
	token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	switch {
	case route.scope != "":
		valid = c.issuer.accepts(token, route.scope)
	case token == bedrockKey:
		return true
	case r.Header.Get("X-Amz-Security-Token") == "":
		return isSigned(r, body, accessKeyID, secretAccessKey, route.signedFor)
	default:
		token = r.Header.Get("X-Amz-Security-Token")
		valid = c.issuer.accepts(token, awsScope) && isSigned(r, body, "id-"+token, "key-"+token, route.signedFor)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if name := route.scope + route.signedFor; valid && !slices.Contains(c.used[name], token) {
		c.used[name] = append(c.used[name], token)
	} else if !valid {
		c.refused++
	}
	return valid
}

// seen returns how many credentials were accepted for a scope or service, and how many requests were refused in all.
func (c *cloud) seen(name string) (credentials, refused int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.used[name]), c.refused
}

// refuse quotes the credential, as AWS does.
func (route route) refuse(w http.ResponseWriter, r *http.Request) {
	quoted := r.Header.Get("Authorization") + " " + r.Header.Get("X-Amz-Security-Token")
	switch route.scope {
	case "":
		w.Header().Set("X-Amzn-Errortype", "ExpiredTokenException")
		http.Error(w, fmt.Sprintf(`{"Message":%q}`, quoted), http.StatusForbidden)
	case googleScope:
		http.Error(w, fmt.Sprintf(`[{"error":{"code":401,"message":%q,"status":"UNAUTHENTICATED"}}]`, quoted), http.StatusUnauthorized)
	default:
		http.Error(w, fmt.Sprintf(`{"statusCode":401,"message":%q}`, quoted), http.StatusUnauthorized)
	}
}

var signedHeaders = regexp.MustCompile(`SignedHeaders=([^,]+)`)

// isSigned checks a SigV4 signature with none of AWS's code.
func isSigned(r *http.Request, body []byte, id, secret, regionAndService string) bool {
	found, date := signedHeaders.FindStringSubmatch(r.Header.Get("Authorization")), r.Header.Get("X-Amz-Date")
	if found == nil || len(date) < 8 || !strings.Contains(found[1], "host;x-amz-date") ||
		r.Header.Get("X-Amz-Security-Token") != "" && !strings.Contains(found[1], "x-amz-security-token") {
		return false
	}
	path, query, _ := strings.Cut(r.RequestURI, "?")
	canonical := r.Method + "\n" + strings.ReplaceAll(path, "%", "%25") + "\n" + query + "\n"
	r.Header.Set("Host", r.Host)
	for name := range strings.SplitSeq(found[1], ";") {
		canonical += name + ":" + r.Header.Get(name) + "\n"
	}
	canonical += fmt.Sprintf("\n%s\n%x", found[1], sha256.Sum256(body))
	scope := date[:8] + "/" + regionAndService + "/aws4_request"
	key := []byte("AWS4" + secret)
	for _, part := range append(strings.Split(scope, "/"), fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", date, scope, sha256.Sum256([]byte(canonical)))) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	return r.Header.Get("Authorization") == fmt.Sprintf("AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%x", id, scope, found[1], key)
}

// framer turns the simulator's events into AWS's frames.
type framer struct {
	http.ResponseWriter
	text string
}

func (f *framer) WriteHeader(status int) {
	f.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
	f.ResponseWriter.WriteHeader(status)
}

func (f *framer) Write(p []byte) (int, error) {
	f.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
	lines := strings.Split(f.text+string(p), "\n")
	f.text = lines[len(lines)-1]
	for _, line := range lines[:len(lines)-1] {
		if data, isData := strings.CutPrefix(line, "data: "); isData {
			_, _ = io.WriteString(f.ResponseWriter, wiretest.Frames(data))
		}
	}
	return len(p), nil
}

func (f *framer) Unwrap() http.ResponseWriter { return f.ResponseWriter }

func wantNoSecret(t *testing.T, where, text string) {
	t.Helper()
	if at := strings.Index(text, secretMark); at >= 0 {
		t.Errorf("%s has a secret: %s", where, text[max(0, at-200):min(len(text), at+40)])
	}
}

// serve starts a confined Sluice, whose log must hold no secret at the end.
func serve(t *testing.T, config string, options ...testbed.Option) *testbed.Sluice {
	sluice := testbed.Serve(t, config, append(options, testbed.Env(confined(t)...))...)
	t.Cleanup(func() { wantNoSecret(t, "the log", sluice.Logs()) })
	return sluice
}
