package clouds

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// oneOfEach has a model in each cloud, with the scope or service that its credential is for.
var oneOfEach = map[string]string{"azure": openAIScope, "vertex": googleScope, "invoke": invoked.signedFor}

func ask(path, model, prompt string, stream bool) string {
	if path == responsesPath {
		return fmt.Sprintf(`{"model":%q,"stream":%t,"store":false,"input":%q}`, model, stream, prompt)
	}
	return fmt.Sprintf(`{"model":%q,"stream":%t,"max_tokens":50,"messages":[{"role":"user","content":%q}]}`, model, stream, prompt)
}

func TestEveryDialectReachesEveryCloudThroughAnEdgeWithNoCredentials(t *testing.T) {
	t.Parallel()
	issuer := newIssuer(t, time.Hour)
	cloud := newCloud(t, issuer)
	worker := serve(t, cloud.config(), issuer.identity(t))
	edge := worker.Join("edge", testbed.Env(confined(t)...))
	client := edge.Client()
	check := testbed.Start(t, confined(t), testbed.Binary(t), "check", "--roles", "worker", "--config", worker.ConfigPath)
	if check.ExitCode() != 0 {
		t.Errorf("check, with no credentials: %s", check.Logs())
	}
	if asked := issuer.requests(); asked != 0 {
		t.Errorf("the token service got %d requests before any call", asked)
	}

	models := []string{"azure", "foundry", "vertex", "gemini", "invoke", "mantle", "runtime", "keyed"}
	for _, model := range models {
		for path, lastEvent := range map[string]string{chatPath: "[DONE]", responsesPath: "response.completed", messagesPath: "message_stop"} {
			whole := client.Post(path+"?beta=true", ask(path, model, "whole", false)).Want(http.StatusOK)
			streamed := client.Post(path, ask(path, model, "streamed", true)).Want(http.StatusOK)
			if !strings.Contains(string(whole.Body), simulator.Marker) || !strings.Contains(string(streamed.Body), simulator.Marker) ||
				!strings.Contains(string(streamed.Body), lastEvent) {
				t.Errorf("%s at %s:\n%s\n%s", path, model, whole.Body, streamed.Body)
			}
		}
	}
	for _, model := range []string{"vertex", "invoke"} {
		count := client.Post(countPath, ask(countPath, model, "count these words", false)).Want(http.StatusOK)
		if count.Get("input_tokens").Int() == 0 {
			t.Errorf("%s counted %s", model, count.Body)
		}
	}
	// A long prompt is sent from a body that the worker then lets go of.
	client.Model("invoke").Chat(strings.Repeat("long ", 80_000)).Want(http.StatusOK)

	sdk := anthropic.NewClient(option.WithBaseURL(edge.URL), option.WithAPIKey("none"), option.WithMaxRetries(0))
	stream := sdk.Messages.NewStreaming(t.Context(), anthropic.MessageNewParams{
		Model: "invoke", MaxTokens: 50, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("from the SDK"))},
	}, option.WithHeader("anthropic-beta", "interleaved-thinking-2025-05-14,novel-2027-01-01"))
	var message anthropic.Message
	for stream.Next() {
		testbed.Check(t, "accumulate", message.Accumulate(stream.Current()))
	}
	testbed.Check(t, "stream", stream.Err())
	if len(message.Content) != 1 || !strings.Contains(message.Content[0].Text, "from the SDK") || message.Usage.OutputTokens == 0 {
		t.Errorf("the SDK read %+v", message)
	}

	if credentials, refused := cloud.seen(invoked.signedFor); credentials != 1 || refused != 0 {
		t.Errorf("invoke was called with %d credentials, and %d requests were refused", credentials, refused)
	}
	wantNoSecret(t, "the edge's log", edge.Logs())
}

func TestTokensAreRenewedBeforeTheyLapse(t *testing.T) {
	t.Parallel()
	issuer := newIssuer(t, 4*time.Second)
	cloud := newCloud(t, issuer)
	client := serve(t, cloud.config(), issuer.identity(t)).Client()
	testbed.Eventually(t, "a third token in each cloud, by when the first has lapsed", func() bool {
		renewed := true
		for model, name := range oneOfEach {
			client.Model(model).Chat("hello").Want(http.StatusOK)
			credentials, _ := cloud.seen(name)
			renewed = renewed && credentials >= 3
		}
		return renewed
	})
	if _, refused := cloud.seen(""); refused != 0 {
		t.Errorf("%d requests had a lapsed token", refused)
	}
}

func TestARevokedTokenIsReplacedWithinTheCall(t *testing.T) {
	t.Parallel()
	issuer := newIssuer(t, time.Hour)
	cloud := newCloud(t, issuer)
	client := serve(t, cloud.config(), issuer.identity(t)).Client()
	for model, name := range oneOfEach {
		client.Model(model).Chat("first").Want(http.StatusOK)
		issuer.change(func() { clear(issuer.grants) })
		client.Model(model).Chat("second").Want(http.StatusOK)
		if credentials, _ := cloud.seen(name); credentials != 2 {
			t.Errorf("%s was called with %d credentials, want 2", model, credentials)
		}

		// A refusal so soon after the last fetches no token, and goes to the caller without the one that it quotes.
		issuer.change(func() { clear(issuer.grants) })
		reply := client.Model(model).Chat("third")
		if reply.Status == http.StatusOK || reply.Get("error.message").Str == "" {
			t.Errorf("%s: got %d %s", model, reply.Status, reply.Body)
		}
		wantNoSecret(t, "the reply", string(reply.Body))
	}
}

func TestABrokenCredentialSourceStopsOnlyItsAccount(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		trouble http.HandlerFunc
		cause   string
	}{
		"refuses": {func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, fmt.Sprintf(`{"error":"invalid_grant","error_description":"secret-words %s"}`, r.Form.Encode()), http.StatusBadRequest)
		}, "the token service answered with status 400"},
		"hangs": {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "did not answer in time"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			issuer := newIssuer(t, time.Hour)
			issuer.change(func() { issuer.trouble = c.trouble })
			config := newCloud(t, issuer).config() +
				"  smart: [{provider: mantle, model: anthropic.claude}, {provider: keyed, model: \"" + profile + "\"}]\ntimeouts: {connect: 2s}"
			client := serve(t, config, issuer.identity(t)).Client()
			fallsBack, calls := client.Model("smart").BeginChat("hello"), map[string]*testbed.Pending{}
			for model := range oneOfEach {
				calls[model] = client.Model(model).BeginChat("hello")
			}
			client.Model("keyed").Chat("meanwhile").Want(http.StatusOK)
			fallsBack.Reply().Want(http.StatusOK)
			for model, call := range calls {
				reply := call.Reply()
				if reply.ErrorCode() != "provider_auth" || !strings.Contains(reply.Get("error.message").Str, c.cause) {
					t.Errorf("%s: got %d %s", model, reply.Status, reply.Body)
				}
				wantNoSecret(t, "the reply", string(reply.Body))
			}
			testbed.Eventually(t, "those four accounts to be down", func() bool {
				return strings.Count(string(client.Get("/v1/status").Body), `"state":"down","since"`) >= 4
			})
			if name == "hangs" {
				return
			}
			job := client.Model("vertex").Submit("kept")
			issuer.change(func() { issuer.trouble = nil })
			if got := client.Wait(job.ID).Status; got != api.Succeeded {
				t.Errorf("once the service is back, the kept job is %s", got)
			}
		})
	}
}

func TestAReloadAddsACloudAndKeepsItsToken(t *testing.T) {
	t.Parallel()
	issuer := newIssuer(t, time.Hour)
	cloud := newCloud(t, issuer)
	sluice := serve(t, testbed.OneProvider(cloud.url, ""), issuer.identity(t))
	client := sluice.Client()
	for i, config := range []string{cloud.config(), cloud.config() + "retry: {max_attempts: 2}"} {
		sluice.Reconfigure(config)
		sluice.Signal(syscall.SIGHUP)
		testbed.Eventually(t, "the reload", func() bool {
			return client.Metrics().Sum("sluice_config_reloads_total", `result="succeeded"`) > float64(i)
		})
		client.Model("vertex").Chat("hello").Want(http.StatusOK)
	}
	if credentials, _ := cloud.seen(googleScope); credentials != 1 {
		t.Errorf("got %d tokens, want 1", credentials)
	}
}

func TestBedrockTakesKeysFromTheEnvironment(t *testing.T) {
	t.Parallel()
	cloud := newCloud(t, newIssuer(t, time.Hour))
	for _, keys := range []testbed.Option{
		testbed.Env("AWS_BEARER_TOKEN_BEDROCK=" + bedrockKey),
		testbed.Env("AWS_ACCESS_KEY_ID="+accessKeyID, "AWS_SECRET_ACCESS_KEY="+secretAccessKey, "AWS_DEFAULT_REGION=eu-west-1"),
	} {
		serve(t, cloud.config(), keys).Client().Post(messagesPath, ask(messagesPath, "invoke", "hello", false)).Want(http.StatusOK)
	}
}

func TestAWorkerWithNoCredentialsSaysWhatIsMissing(t *testing.T) {
	t.Parallel()
	cloud := newCloud(t, newIssuer(t, time.Hour))
	sluice := serve(t, cloud.config(), testbed.Env("GOOGLE_APPLICATION_CREDENTIALS=secret-missing-file"))
	for model, cause := range map[string]string{
		"azure": "no source in the credential chain", "vertex": "no credentials were found", "runtime": "no source in the credential chain", "invoke": "set AWS_REGION",
	} {
		if reply := sluice.Client().Model(model).Chat("hello"); reply.Status != http.StatusBadGateway || !strings.Contains(reply.Get("error.message").Str, cause) {
			t.Errorf("%s: got %d %s", model, reply.Status, reply.Body)
		}
		sluice.WaitLog(cause)
	}
}
