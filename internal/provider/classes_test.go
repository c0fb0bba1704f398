package provider

import (
	"cmp"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lab/wiretest"
)

// verdict is the part of a Result that a worker acts on.
type verdict struct {
	kind      Kind
	scope     Scope
	code      string
	ambiguous bool
}

func verdictOf(r Result) verdict { return verdict{r.Kind, r.Scope, r.Code, r.Ambiguous} }

var (
	requestsOwn   = verdict{Rejected, RequestScope, CodeRejected, false}
	quotaWaits    = verdict{Throttled, AccountScope, CodeRateLimited, false}
	flexWaits     = verdict{Throttled, EndpointScope, CodeRateLimited, false}
	mayBeCredit   = verdict{Throttled, AccountScope, CodeRateLimited, true}
	modelFailed   = verdict{Faulted, EndpointScope, CodeError, false}
	noModel       = verdict{Barred, EndpointScope, CodeNoModel, false}
	noModelQuota  = verdict{Barred, EndpointScope, CodeNoCredit, false}
	noCredit      = verdict{Barred, AccountScope, CodeNoCredit, false}
	accountLocked = verdict{Barred, AccountScope, CodeAuth, false}
)

func TestEachProvidersErrorHasItsScope(t *testing.T) {
	const flex = `{"model":"real","service_tier":"flex"}`
	for name, c := range map[string]struct {
		status  int
		body    string
		want    verdict
		request string
	}{
		"OpenAI, rate limit":      {429, `{"error":{"message":"Rate limit reached for real: Limit 30000, Used 29000, Requested 2000.","code":"rate_limit_exceeded"}}`, quotaWaits, ""},
		"OpenAI, never fits":      {429, `{"error":{"message":"Request too large for real: Limit 30000, Requested 30601.","type":"tokens"}}`, requestsOwn, flex},
		"OpenAI, no credit":       {429, `{"error":{"message":"You exceeded your current quota, please check your plan and billing details.","code":"insufficient_quota"}}`, noCredit, flex},
		"OpenAI, billing":         {429, `{"error":{"message":"Your account is not active.","type":"billing_not_active","code":"billing_not_active"}}`, noCredit, ""},
		"OpenAI, flex":            {429, `{"error":{"message":"Resource Unavailable","code":"resource_unavailable"}}`, flexWaits, flex},
		"OpenAI, model forbidden": {403, "{\"error\":{\"message\":\"Project `p` does not have access to model `real`\",\"code\":\"model_not_found\"}}", noModel, ""},
		"OpenAI, a tool's model":  {403, "{\"error\":{\"message\":\"Project `p` does not have access to model `paint-1`\",\"code\":\"model_not_found\"}}", requestsOwn, `{"model":"real","tools":[{"model":"paint-1"}]}`},
		"OpenAI, wrong route":     {400, `{"error":{"message":"The requested model is not supported with the Responses API.","code":"model_not_found"}}`, requestsOwn, ""},
		"OpenAI, restricted key":  {401, `{"error":{"message":"You have insufficient permissions for this operation. Missing scopes: api.responses.write."}}`, requestsOwn, ""},
		"OpenAI, bad image":       {200, `{"error":{"code":"failed_to_download_image","message":"No"}}`, requestsOwn, ""},
		"OpenAI, server error":    {500, `{"error":{"message":"The server had an error","type":"server_error"}}`, modelFailed, ""},
		"Azure, no deployment":    {404, `{"error":{"code":"DeploymentNotFound","message":"The API deployment for this resource does not exist."}}`, noModel, ""},
		"Azure, no route":         {404, `{"error":{"code":"404","message":"Resource not found"}}`, requestsOwn, ""},
		"Azure, bad token":        {401, `{"statusCode":401,"message":"Unauthorized."}`, accountLocked, ""},
		"Anthropic, on hold":      {400, `{"type":"error","error":{"type":"invalid_request_error","message":"No","details":{"error_code":"organization_on_hold"}}}`, accountLocked, ""},
		"Anthropic, no credit":    {400, `{"type":"error","error":{"type":"invalid_request_error","message":"Your credit balance is too low to access the API."}}`, noCredit, ""},
		"Anthropic, no model":     {404, `{"type":"error","error":{"type":"not_found_error","message":"model: real"}}`, noModel, ""},
		"Anthropic, overloaded":   {529, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, modelFailed, ""},
		"Bedrock, no access":      {403, `{"message":"You don't have access to the model with the specified model ID."}`, noModel, ""},
		"Gemini, no quota":        {429, `[{"error":{"code":429,"message":"You exceeded your current quota.\n* Quota exceeded for metric: requests, limit: 0, model: real"}}]`, noModelQuota, ""},
		"Gemini, rate limit":      {429, `[{"error":{"code":429,"message":"You exceeded your current quota.\n* Quota exceeded for metric: requests, limit: 10, model: real"}}]`, quotaWaits, ""},
		"Groq, flex":              {498, `{"error":{"message":"Flex tier capacity exceeded","code":"capacity_exceeded"}}`, flexWaits, flex},
		"Groq, never fits":        {413, `{"error":{"message":"Request too large for model","code":"rate_limit_exceeded"}}`, requestsOwn, ""},
		"Groq, above a day's":     {429, `{"error":{"message":"Rate limit reached on tokens per day (TPD): Limit 6000, Used 0, Requested 9000."}}`, requestsOwn, ""},
		"OpenRouter, max_tokens":  {402, `{"error":{"code":402,"message":"This request requires more credits, or fewer max_tokens."}}`, requestsOwn, ""},
		"OpenRouter, too heavy":   {402, `{"error":{"code":402,"metadata":{"reason":"weight_exceeds_budget","limit_source":"openrouter_in_flight_budget"}}}`, requestsOwn, ""},
		"OpenRouter, in flight":   {402, `{"error":{"code":402,"metadata":{"limit_source":"openrouter_in_flight_budget"}}}`, quotaWaits, ""},
		"OpenRouter, no credit":   {402, `{"error":{"code":402,"message":"Insufficient credits"}}`, noCredit, ""},
		"OpenRouter, key limit":   {403, `{"error":{"code":403,"metadata":{"limit_source":"openrouter_key_limit"}}}`, noCredit, ""},
		"OpenRouter, moderation":  {403, `{"error":{"code":403,"message":"Your input was flagged"}}`, requestsOwn, ""},
		"Alibaba, short throttle": {429, `{"error":{"message":"You exceeded your current quota. See https://example.com/error-code#token-limit","code":"insufficient_quota"}}`, mayBeCredit, ""},
		"Ollama, not pulled":      {404, `{"error":{"message":"model \"real\" not found, try pulling it first","code":null}}`, noModel, ""},
	} {
		t.Run(name, func(t *testing.T) {
			call := chatCall(false)
			call.Body = []byte(cmp.Or(c.request, hello))
			got := setup{}.serve(t, reply(c.status, c.body)).Do(t.Context(), call, nil)
			if verdictOf(got) != c.want || string(got.Body) != c.body || got.Status < 400 {
				t.Errorf("got %v (%s), %d %s; want %v", verdictOf(got), got.Message, got.Status, got.Body, c.want)
			}
		})
	}
}

func TestARejectionHasItsCause(t *testing.T) {
	const length, filter = config.ContextLength, config.ContentFilter
	for name, c := range map[string]struct {
		status      int
		body, cause string
	}{
		"OpenAI, chat":           {400, `{"error":{"message":"Input tokens exceed the configured limit.","code":"context_length_exceeded"}}`, length},
		"OpenAI, embeddings":     {400, `{"error":{"message":"This model's maximum context length is 8192 tokens, however you requested 9000 tokens.","code":null}}`, length},
		"OpenAI, within a 200":   {200, `{"status":"failed","error":{"message":"Your input exceeds the context window of this model.","code":"context_length_exceeded"}}`, length},
		"OpenAI, flagged":        {400, `{"error":{"message":"Invalid prompt: your prompt was flagged as potentially violating our usage policy.","code":"invalid_prompt"}}`, filter},
		"OpenAI, a policy":       {200, `{"status":"failed","error":{"message":"No","code":"cyber_policy"}}`, filter},
		"OpenAI, never fits TPM": {429, `{"error":{"message":"Request too large for real: Limit 30000, Requested 30601.","type":"tokens"}}`, ""},
		"OpenAI, a bad field":    {400, `{"error":{"message":"max_tokens is too large: 99999.","code":"invalid_value"}}`, ""},
		"Azure, filtered":        {400, `{"error":{"message":"The response was filtered.","code":"content_filter","innererror":{"code":"ResponsibleAIPolicyViolation"}}}`, filter},
		"Anthropic, prompt":      {400, `{"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long: 210000 tokens > 200000 maximum"}}`, length},
		"Anthropic, with output": {400, "{\"error\":{\"message\":\"input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000\"}}", length},
		"Anthropic, blocked":     {400, `{"type":"error","error":{"type":"invalid_request_error","message":"Output blocked by content filtering policy"}}`, filter},
		"Bedrock":                {400, `{"message":"Input is too long for requested model."}`, length},
		"Gemini":                 {400, `[{"error":{"code":400,"message":"The input token count (132478) exceeds the maximum number of tokens allowed (131072)."}}]`, length},
		"vLLM, text":             {400, `{"object":"error","message":"This model's maximum context length is 4096 tokens. However, you requested 5000 tokens.","code":400}`, length},
		"vLLM, with images":      {400, `{"error":{"message":"The decoder prompt (length 8825) is longer than the maximum model length of 8192.","code":400}}`, length},
		"llama.cpp":              {400, `{"error":{"code":400,"message":"request (7000 tokens) exceeds the available context size","type":"exceed_context_size_error"}}`, length},
		"Groq":                   {400, `{"error":{"message":"Please reduce the length of the messages or completion.","code":"context_length_exceeded"}}`, length},
		"OpenRouter, too long":   {400, `{"error":{"code":400,"message":"Provider returned error","metadata":{"error_type":"context_length_exceeded"}}}`, length},
		"OpenRouter, moderation": {403, `{"error":{"code":403,"message":"real requires moderation on OpenAI. Your input was flagged for \"violence\"."}}`, filter},
		"OpenRouter, refusal":    {400, `{"error":{"code":400,"message":"No","metadata":{"error_type":"refusal"}}}`, filter},
		"OpenRouter, any other":  {400, `{"error":{"code":"invalid_prompt","message":"Invalid Responses API request"}}`, ""},
		"a firewall":             {403, `Forbidden`, ""},
	} {
		got := setup{}.serve(t, reply(c.status, c.body)).Do(t.Context(), chatCall(false), nil)
		if verdictOf(got) != requestsOwn || got.Cause != c.cause {
			t.Errorf("%s: got %v with the cause %q, want %q", name, verdictOf(got), got.Cause, c.cause)
		}
	}
}

func TestEchoedTextCannotWidenTheScope(t *testing.T) {
	for name, c := range map[string]struct {
		status  int
		message string
		send    func(*Call)
	}{
		"model":  {400, "Invalid API key is not a valid model ID", func(c *Call) { c.Model = "Invalid API key" }},
		"field":  {400, "Your credit balance is too low: unknown", func(c *Call) { c.Body = []byte(`{"model":"m","\u0059our credit balance is too low":1}`) }},
		"prompt": {403, "Blocked: you do not have access to model", func(c *Call) { c.Body = []byte(`{"model":"m","input":[["NOT  have\naccess to model"]]}`) }},
		"query":  {400, "API key expired is no version", func(c *Call) { c.Query = "api-version=%41PI+key%20expired" }},
		"header": {400, "This organization has been disabled is no beta", func(c *Call) {
			c.Header = map[string]string{"anthropic-beta": "This organization has been disabled"}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			client, call := setup{}.serve(t, reply(c.status, `{"error":{"message":"`+c.message+`"}}`)), chatCall(false)
			if got := client.Do(t.Context(), call, nil); got.Kind != Barred {
				t.Errorf("as the provider's own words: got %v", verdictOf(got))
			}
			c.send(&call)
			if got := verdictOf(client.Do(t.Context(), call, nil)); got != requestsOwn {
				t.Errorf("as an echo: got %v", got)
			}
		})
	}
}

func TestOnlyAFailureToConnectIsTheAccounts(t *testing.T) {
	closed, untrusted := httptest.NewServer(nil), httptest.NewTLSServer(nil)
	closed.Close()
	defer untrusted.Close()
	mute, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer mute.Close()
	for _, address := range []string{closed.URL, untrusted.URL, "https://" + mute.Addr().String()} {
		client, _ := New("main", config.Provider{BaseURL: address}, config.Timeouts{FirstByte: short}, 1)
		if got := client.Do(t.Context(), chatCall(false), nil); got.Kind != Faulted || got.Scope != AccountScope {
			t.Errorf("%s: got %v (%s)", address, verdictOf(got), got.Message)
		}
	}

	for name, c := range map[string]struct {
		handler http.HandlerFunc
		want    verdict
	}{
		"hangs up":      {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, verdict{Faulted, EndpointScope, CodeUnreachable, false}},
		"says nothing":  {stall(""), verdict{Faulted, EndpointScope, CodeTimeout, false}},
		"sends HTML":    {reply(200, "<html>"), verdict{Faulted, EndpointScope, CodeBadReply, false}},
		"breaks off":    {reset(wiretest.ChatText), verdict{Cut, EndpointScope, CodeInterrupted, false}},
		"stops content": {reply(200, wiretest.ChatText+`data: {"error":{"code":"content_filter"}}`+"\n\n"), verdict{Cut, RequestScope, CodeInterrupted, false}},
	} {
		client := setup{timeouts: config.Timeouts{FirstByte: 10 * short}}.serve(t, c.handler)
		if got := client.Do(t.Context(), chatCall(true), &recorder{}); verdictOf(got) != c.want {
			t.Errorf("%s: got %v (%s), want %v", name, verdictOf(got), got.Message, c.want)
		}
	}
}
