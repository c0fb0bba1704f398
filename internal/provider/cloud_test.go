package provider

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lab/wiretest"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

// With a key, these paths choose a cloud's rules and ask no credential library.
const vertexBase, invokeBase = "/v1/projects/p/locations/l", "/model"

const claudeSaysHi = `{"type":"message","role":"assistant","content":[{"type":"text","text":"Hi"}],"stop_reason":"end_turn","usage":{"input_tokens":1,"output_tokens":1}}`

func claudeAt(base string) setup {
	return setup{provider: config.Provider{API: string(wire.Anthropic), BaseURL: base}}
}

func claudeCall(body, betas string) Call {
	return Call{Endpoint: wire.Messages, Model: "real", Body: []byte(body), Header: map[string]string{"anthropic-beta": betas}}
}

func TestEachCloudsErrorHasItsScope(t *testing.T) {
	google := func(name, message string) string {
		return `[{"error":{"code":1,"message":"` + message + `","status":"` + name + `"}}]`
	}
	aws := func(message string) string { return `{"message":"` + message + `"}` }
	for _, c := range []struct {
		base, name string
		status     int
		body       string
		want       verdict
	}{
		{vertexBase, "", 429, google("RESOURCE_EXHAUSTED", "Resource exhausted. Please try again later."), quotaWaits},
		{vertexBase, "", 429, google("RESOURCE_EXHAUSTED", "Quota exceeded for aiplatform.googleapis.com/requests_per_base_model with base model: c."), mayBeCredit},
		{vertexBase, "", 401, google("UNAUTHENTICATED", "Request had invalid authentication credentials."), accountLocked},
		{vertexBase, "", 400, google("FAILED_PRECONDITION", "Project `1` is not allowed to use Publisher Model `real`"), noModel},
		{vertexBase, "", 400, google("FAILED_PRECONDITION", "Service agents are being provisioned."), requestsOwn},
		{vertexBase, "", 404, google("NOT_FOUND", "Publisher Model `projects/p/models/real` was not found."), noModel},
		{vertexBase, "", 404, google("NOT_FOUND", "No such object: gs://models/a"), requestsOwn},
		{vertexBase, "", 403, google("PERMISSION_DENIED", "Permission 'aiplatform.endpoints.predict' denied on resource 'models/real'."), noModel},
		{vertexBase, "", 403, google("PERMISSION_DENIED", "The agent does not have storage.objects.get access."), requestsOwn},
		{vertexBase, "", 403, google("PERMISSION_DENIED", "Vertex AI API has not been used in project 1 before or it is disabled."), accountLocked},
		{vertexBase, "", 403, google("PERMISSION_DENIED", "This API method requires billing to be enabled."), noCredit},
		{vertexBase, "", 400, google("INVALID_ARGUMENT", "Bad value"), requestsOwn},
		{vertexBase, "", 529, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, modelFailed},
		{invokeBase, "ThrottlingException:http://internal/", 429, aws("Too many requests, please wait before trying again."), quotaWaits},
		{invokeBase, "ThrottlingException", 429, aws("Too many tokens per day, please wait before trying again."), noModelQuota},
		{invokeBase, "ServiceQuotaExceededException", 400, aws("Your request exceeds the service quota."), quotaWaits},
		{invokeBase, "ModelNotReadyException", 429, aws("Not ready"), modelFailed},
		{invokeBase, "ModelTimeoutException", 408, aws("Too slow"), modelFailed},
		{invokeBase, "", 424, aws("The model failed"), modelFailed},
		{invokeBase, "AccessDeniedException", 403, `{"Message":"Bearer Token has expired"}`, accountLocked},
		{invokeBase, "", 403, aws("The security token included in the request is invalid."), accountLocked},
		{invokeBase, "InvalidSignatureException", 403, aws("It does not match. The canonical string is POST /model/real/invoke"), accountLocked},
		{invokeBase, "IncompleteSignature", 400, aws("No"), accountLocked},
		{invokeBase, "AccessDeniedException", 403, aws("User: u is not authorized to perform: bedrock:InvokeModel on resource: r"), noModel},
		{invokeBase, "FTUFormNotFilled", 404, aws("Fill in the form"), noModel},
		{invokeBase, "ResourceNotFoundException", 404, aws("This model version has reached the end of its life."), noModel},
		{invokeBase, "ValidationException", 400, aws("The provided model identifier is invalid."), noModel},
		{invokeBase, "ValidationException", 400, aws("Invocation of model ID real with on-demand throughput isn’t supported."), noModel},
		{invokeBase, "ValidationException", 400, aws("The provided model identifier is invalid: Extra inputs are not permitted"), requestsOwn},
		{invokeBase, "ValidationException", 400, aws("max_tokens: too large"), requestsOwn},
	} {
		got := claudeAt(c.base).serve(t, reply(c.status, c.body, "X-Amzn-Errortype", c.name)).Do(t.Context(), claudeCall(hello, ""), nil)
		body := gjson.ParseBytes(got.Body)
		if said := body.Get("error.message").Str; verdictOf(got) != c.want || body.Get("type").Str != "error" || said == "" {
			t.Errorf("%s %s: got %v (%s), %s; want %v", c.name, c.body, verdictOf(got), got.Message, got.Body, c.want)
		}
	}

	got := claudeAt(invokeBase).serve(t, reply(400, aws("Input is too long for requested model."))).Do(t.Context(), claudeCall(hello, ""), nil)
	if got.Cause != config.ContextLength || !strings.Contains(string(got.Body), "prompt is too long") {
		t.Errorf("too long: got %q, %s", got.Cause, got.Body)
	}
}

func TestClaudesBodyFitsEachCloud(t *testing.T) {
	const (
		billing = `{"type":"text","text":"x-anthropic-billing-header: cc_version=2;"}`
		body    = `{"model":"smart","stream":false,"system":[` + billing + `,{"text":"Hi","cache_control":{"type":"ephemeral","scope":"global"}}],"n":12345678901234567890}`
		rest    = `{"text":"Hi","cache_control":{"type":"ephemeral"}}],"n":12345678901234567890,"anthropic_version":`
	)
	for _, c := range []struct{ base, version, body, betas string }{
		{vertexBase, "2023-06-01", `{"stream":false,"system":[` + billing + "," + rest + `"vertex-2023-10-16"}`, "effort-2025-11-24,operators"},
		{vertexBase, "2026-10-21", `{"stream":false,"system":[` + billing + "," + rest + `"2026-10-21"}`, "effort-2025-11-24,operators"},
		{invokeBase, "", `{"system":[` + rest + `"bedrock-2023-05-31","anthropic_beta":["effort-2025-11-24","operators"]}`, ""},
	} {
		requests, s := make(chan request, 1), claudeAt(c.base)
		s.provider.Headers = map[string]string{"anthropic-beta": "operators"}
		call := claudeCall(body, "effort-2025-11-24, prompt-caching-scope-2026-01-05")
		call.Header["anthropic-version"], call.Query = c.version, "beta=true"
		result := s.serve(t, recording(requests, reply(200, claudeSaysHi))).Do(t.Context(), call, nil)
		got := <-requests
		if got.body != c.body || got.header.Get("Anthropic-Beta") != c.betas || got.header.Get("Anthropic-Version") != "" ||
			got.header.Get("Authorization") != "Bearer "+testKey || strings.Contains(got.uri, "?") {
			t.Errorf("%s got %s with %v, want %s", got.uri, got.body, got.header, c.body)
		}
		if dropped := result.Header[HeaderDropped]; dropped != "system.cache_control.scope,anthropic-beta.prompt-caching-scope-2026-01-05" {
			t.Errorf("%s: dropped %q", c.base, dropped)
		}
	}
}

func TestWhatACloudRefusesIsLeftOutAndRemembered(t *testing.T) {
	const known, body = "interleaved-thinking-2025-05-14", `{"model":"m","context_management":{},"tools":[{"name":"f","input_examples":[]}]}`
	for name, c := range map[string]struct {
		base, refusedBeta, refusal string
		// sent has the betas and fields of each request of the first call.
		sent []string
	}{
		"Vertex names it": {vertexBase, "novel", "Unexpected value(s) `novel` for the `anthropic-beta` header.", []string{
			known + " context-management novel other context_management input_examples",
			known + " context-management other context_management input_examples",
			known + " context-management other context_management",
		}},
		"Bedrock does not": {invokeBase, "context-management", "invalid beta flag", []string{
			known + " context-management novel other context_management input_examples",
			known + " context-management context_management input_examples",
			"input_examples",
			"",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			requests := make(chan string, 2*maxCloudTries)
			client := claudeAt(c.base).serve(t, func(w http.ResponseWriter, r *http.Request) {
				text, _ := io.ReadAll(r.Body)
				has := slices.DeleteFunc([]string{known, "context-management", "novel", "other", "context_management", "input_examples"}, func(word string) bool {
					return !strings.Contains(r.Header.Get("Anthropic-Beta")+string(text), word)
				})
				requests <- strings.Join(has, " ")
				switch {
				case slices.Contains(has, c.refusedBeta):
					reply(400, `{"message":"`+c.refusal+`"}`)(w, r)
				case slices.Contains(has, "input_examples"):
					reply(400, `{"message":"tools.0.custom.input_examples: Extra inputs are not permitted"}`)(w, r)
				default:
					reply(200, claudeSaysHi)(w, r)
				}
			})
			for _, want := range [][]string{c.sent, c.sent[len(c.sent)-1:]} {
				call := claudeCall(body, known+",context-management-2025-06-27,novel,other")
				call.OnBodyDropped = func() {}
				result := client.Do(t.Context(), call, nil)
				wantVerdict(t, result, Answered, "")
				var got []string
				for len(requests) > 0 {
					got = append(got, <-requests)
				}
				if !slices.Equal(got, want) || !strings.Contains(result.Header[HeaderDropped], "anthropic-beta.novel") {
					t.Errorf("sent %q, want %q; dropped %s", got, want, result.Header[HeaderDropped])
				}
			}
			client.Do(t.Context(), claudeCall(hello, known), nil)
			if got := <-requests; got != known {
				t.Errorf("another caller's betas became %q", got)
			}
		})
	}
}

func TestOneTenantsRefusalLeavesAnothersFieldsAlone(t *testing.T) {
	client := claudeAt(invokeBase).serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); gjson.GetBytes(body, "cache_control.text").Exists() {
			reply(400, `{"message":"cache_control.ephemeral.text: Extra inputs are not permitted"}`)(w, r)
		} else {
			reply(200, claudeSaysHi)(w, r)
		}
	})
	for _, c := range []struct{ tenant, extra, dropped string }{{"careless", `,"text":1`, "cache_control"}, {"acme", "", ""}} {
		call := claudeCall(`{"model":"m","cache_control":{"type":"ephemeral"`+c.extra+`}}`, "")
		call.Tenant = c.tenant
		result := client.Do(t.Context(), call, nil)
		wantVerdict(t, result, Answered, "")
		if got := result.Header[HeaderDropped]; got != c.dropped {
			t.Errorf("%s lost %q, want %q", c.tenant, got, c.dropped)
		}
	}
}

func TestARefusedRequirementIsNotLeftOut(t *testing.T) {
	requests := make(chan request, maxCloudTries)
	client := claudeAt(invokeBase).serve(t, recording(requests, reply(400, `{"message":"inference_geo: Extra inputs are not permitted"}`)))
	wantVerdict(t, client.Do(t.Context(), claudeCall(`{"model":"m","inference_geo":"us"}`, "some-beta"), nil), Rejected, CodeRejected)
	if len(requests) != 1 {
		t.Errorf("%d requests, want 1", len(requests))
	}
}

var claudeEvents = []string{
	`{"type":"message_start","message":{"role":"assistant","content":[],"usage":{"input_tokens":3}}}`,
	`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
	`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"Hi"}}`,
	`{"type":"content_block_stop","index":0}`,
	`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":2}}`,
	`{"type":"message_stop"}`,
}

func TestBedrocksFramesBecomeEventsAsTheyCome(t *testing.T) {
	read := make(chan struct{}, len(claudeEvents))
	client := claudeAt(invokeBase).serve(t, func(w http.ResponseWriter, r *http.Request) {
		rest := wiretest.Frame("", ":message-type", "event", ":event-type", "future") + wiretest.Frames(claudeEvents[3:]...)
		send(w, wiretest.Frames(claudeEvents[:3]...)+rest[:20])
		select {
		case <-read:
			send(w, rest[20:])
		case <-r.Context().Done():
		}
	})
	call, sink := claudeCall(hello, ""), &recorder{onEvents: func() error { read <- struct{}{}; return nil }}
	call.Stream = true
	result := client.Do(t.Context(), call, sink)
	wantVerdict(t, result, Answered, "")
	if sink.events != wiretest.Named(claudeEvents...) || result.Usage.Input != 3 || result.Usage.Output != 2 {
		t.Errorf("got %+v and\n%s", result.Usage, sink.events)
	}
}

func TestABedrockStreamsFailureHasItsClass(t *testing.T) {
	exception := func(name string) string {
		return wiretest.Frame(`{"message":"No"}`, ":message-type", "exception", ":exception-type", name)
	}
	start, text := wiretest.Frames(claudeEvents[0]), wiretest.Frames(claudeEvents[:3]...)
	broken, cut := verdict{Faulted, EndpointScope, CodeBadReply, false}, verdict{Cut, EndpointScope, CodeInterrupted, false}
	for name, c := range map[string]struct {
		stream string
		want   verdict
	}{
		"throttled":    {start + exception("throttlingException"), quotaWaits},
		"unavailable":  {exception("serviceUnavailableException"), modelFailed},
		"invalid":      {exception("validationException"), requestsOwn},
		"error frame":  {wiretest.Frame("", ":message-type", "error", ":error-code", "InternalFailure"), modelFailed},
		"after text":   {text + exception("modelStreamErrorException"), cut},
		"half a frame": {text + start[:30], cut},
		"bad checksum": {strings.Replace(start, "abcdef", "abcdeg", 1), broken},
		"HTML":         {"<html><body>Hello</body></html>", broken},
		"too large":    {wiretest.Frame(strings.Repeat("a", 5000))[:preludeSize], verdict{Rejected, RequestScope, CodeTooLarge, false}},
	} {
		s, call := claudeAt(invokeBase), claudeCall(hello, "")
		s.maxBody, call.Stream = 4096, true
		if got := s.serve(t, reply(200, c.stream)).Do(t.Context(), call, &recorder{}); verdictOf(got) != c.want {
			t.Errorf("%s: got %v (%s), want %v", name, verdictOf(got), got.Message, c.want)
		}
	}
}

func TestWordsQuotedFromALongRequestStopNoAccount(t *testing.T) {
	call := claudeCall(`{"model":"m","tools":[{"name":"requires billing to be enabled"}]}`, "")
	call.OnBodyDropped = func() {}
	client := claudeAt(vertexBase).serve(t, reply(403, `{"error":{"message":"The tool requires billing to be enabled is forbidden"}}`))
	wantVerdict(t, client.Do(t.Context(), call, nil), Rejected, CodeRejected)
}
