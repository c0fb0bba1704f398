package litellm

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/config"
)

func environment(name string) (string, bool) {
	value, ok := map[string]string{"MODEL": "groq/llama", "RPM": "60", "XAI_API_BASE": "https://x.example", "ANTHROPIC_BASE_URL": "http://gateway"}[name]
	return value, ok
}

// importFiles imports the first of the files, which are given as names and texts in turn.
func importFiles(tb testing.TB, files ...string) (Result, error) {
	tb.Helper()
	tb.Chdir(tb.TempDir())
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(filepath.Clean(files[i]), []byte(files[i+1]), 0o600); err != nil {
			tb.Fatal(err)
		}
	}
	return Import(files[0], environment)
}

func parse(t *testing.T, text string) *config.Config {
	t.Helper()
	cfg, err := config.Parse("result", []byte(text), config.Roles{Worker: true}, func(name string) (string, bool) {
		if strings.HasSuffix(name, "_BASE") || strings.HasSuffix(name, "_URL") {
			return "https://" + name, true
		}
		return name, true
	})
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return cfg
}

func TestWhatSettingsBecome(t *testing.T) {
	const gpt, claude = "- {model_name: a, litellm_params: {model: gpt-5}}\n", "- {model_name: b, litellm_params: {model: claude-x}}\n"
	const vendors = `providers: {openai: {api_key: "${OPENAI_API_KEY}"}, anthropic: {api: anthropic, api_key: "${ANTHROPIC_API_KEY}"}}` + "\n"
	for name, c := range map[string]struct {
		from, want string
		remarks    []string
	}{
		"a pool, with limits and prices": {`
- model_name: smart
  litellm_params: {model: azure/east, api_base: "https://east.openai.azure.com/", api_key: os.environ/EAST, api_version: 2024-10-21, rpm: 100, weight: 2}
  model_info: {base_model: azure/gpt-5}
- model_name: smart
  tpm: 30_000
  litellm_params: {model: openai/gpt-5, max_parallel_requests: 4, input_cost_per_token: 3e-7, output_cost_per_token: "0"}`, `
providers:
  east: {api: azure, base_url: "https://east.openai.azure.com", api_key: "${EAST}", api_version: "2024-10-21", models: {east: {limits: {rpm: 100}, price_as: azure/gpt-5}}}
  openai: {api_key: "${OPENAI_API_KEY}", models: {gpt-5: {limits: {tpm: 30000, concurrency: 4}, price: {input: 0.3, output: 0}}}}
pools: {smart: {members: [{provider: east, model: east}, {provider: openai, model: gpt-5}]}}
models: {smart: [{pool: smart}]}
price_list: ` + priceList,
			[]string{":4: model_list[0].litellm_params.rpm: is a limit in Sluice", ":4: model_list[0].litellm_params.weight: is left out", "became price_as", ":7: model_list[1].tpm: is a limit"}},

		"orders": {`
- {model_name: a, litellm_params: {model: claude-x}}
- {model_name: a, litellm_params: {model: gpt-5, order: 1}}`,
			vendors + `models: {a: [{provider: openai, model: gpt-5}, {provider: anthropic, model: claude-x}]}`, nil},

		"wildcards, and a fallback through one": {`
- {model_name: "*", litellm_params: {model: "openai/*"}}
- {model_name: "anthropic/*", litellm_params: {model: "anthropic/*"}}
router_settings: {fallbacks: [{gpt-5: [anthropic/claude-x]}]}`, vendors + `
models:
  "*": [{provider: openai}]
  "anthropic/*": [{provider: anthropic, model: "*"}]
  gpt-5: [{provider: openai}, {provider: anthropic, model: claude-x}]`, nil},

		"fallbacks in a circle, an alias, and settings": {gpt + claude + `
router_settings: {fallbacks: [{a: [b, none]}, {b: [a]}], model_group_alias: {c: {model: a, hidden: true}}, num_retries: 0}
litellm_settings: {fallbacks: [{a: [a]}], request_timeout: 0.5, cache: true}`, vendors + `
models:
  a: &a [{provider: openai, model: gpt-5}, {provider: anthropic, model: claude-x}]
  b: [{provider: anthropic, model: claude-x}, {provider: openai, model: gpt-5}]
  c: *a
retry: {max_attempts: 1}
timeouts: {first_byte: 500ms}`,
			[]string{`has the name "none"`, "alias.c.hidden: is left out", "litellm_settings.fallbacks: is left out, since router_settings.fallbacks overrides", "litellm_settings.cache: is left out"}},

		"a fallback for long prompts": {gpt + claude + `litellm_settings: {context_window_fallbacks: [{a: [b]}]}`, vendors + `
models:
  a: [{provider: openai, model: gpt-5, fallback_on: [context_length]}, {provider: anthropic, model: claude-x}]
  b: [{provider: anthropic, model: claude-x}]`, []string{"also tries after other failures"}},

		"fallbacks to and from an alias, a name with a prefix, and two lists for one name": {`
- {model_name: "*", litellm_params: {model: "openai/*"}}
- {model_name: anthropic/b, litellm_params: {model: claude-x}}
router_settings:
  model_group_alias: {c: anthropic/b, d: "e*"}
  fallbacks: [{a: [c]}, {a: [x]}, {c: [y]}, {b: [z]}]`, vendors + `
models:
  "*": [{provider: openai}]
  a: [{provider: openai}, {provider: anthropic, model: claude-x}, {provider: openai, model: "y"}]
  b: [{provider: openai}, {provider: openai, model: z}]
  c: [{provider: anthropic, model: claude-x}, {provider: openai, model: "y"}]
  anthropic/b: [{provider: anthropic, model: claude-x}, {provider: openai, model: z}]`,
			[]string{"alias.d: is left out", "fallbacks[1].a: is left out, since router_settings.fallbacks[0].a overrides it"}},

		"too many fallbacks": {`
- {model_name: "*", litellm_params: {model: "openai/*"}}
litellm_settings: {fallbacks: [{"*": [a, b, c, d, e, f]}], default_fallbacks: [g]}`, `
providers: {openai: {api_key: "${OPENAI_API_KEY}"}}
models: {"*": [{provider: openai}, {provider: openai, model: a}, {provider: openai, model: b}, {provider: openai, model: c}, {provider: openai, model: d}, {provider: openai, model: e}]}`,
			[]string{"fallbacks[0].*: is cut short", "default_fallbacks: is left out"}},

		"variables that LiteLLM reads unasked": {gpt + claude + `- {model_name: c, litellm_params: {model: azure/c}}
- {model_name: d, litellm_params: {model: xai/d}}
- {model_name: e, litellm_params: {model: hosted_vllm/e}}
- {model_name: f, litellm_params: {model: vertex_ai/claude-f, api_key: x}}
environment_variables:
  {OPENAI_BASE_URL: "http://ours", AZURE_API_VERSION: 2024-10-21, HOSTED_VLLM_API_KEY: x, VERTEXAI_LOCATION: global, LITELLM_MASTER_KEY: x}`, `
providers:
  openai: {base_url: "${OPENAI_BASE_URL}", api_key: "${OPENAI_API_KEY}"}
  anthropic: {api: anthropic, api_key: "${ANTHROPIC_API_KEY}"}
  azure: {api: azure, base_url: "${AZURE_API_BASE}", api_key: "${AZURE_API_KEY}", api_version: "2024-10-21"}
  xai: {base_url: "${XAI_API_BASE}", api_key: "${XAI_API_KEY}", dialects: [chat]}
  hosted_vllm: {base_url: "${HOSTED_VLLM_API_BASE}", api_key: "${HOSTED_VLLM_API_KEY}", dialects: [chat]}
  vertex_ai: {api: anthropic, auth: google, base_url: "https://aiplatform.googleapis.com/v1/projects/${VERTEXAI_PROJECT}/locations/global"}
models:
  {a: [{provider: openai, model: gpt-5}], b: [{provider: anthropic, model: claude-x}], c: [{provider: azure}], d: [{provider: xai}],
   e: [{provider: hosted_vllm}], f: [{provider: vertex_ai, model: claude-f}]}`, []string{
			"from OPENAI_BASE_URL", "from AZURE_API_VERSION", "from XAI_API_BASE", "from HOSTED_VLLM_API_KEY", "from VERTEXAI_LOCATION",
			"master_key: is not given", "api_key: is left out: a worker signs in", ".OPENAI_BASE_URL: is left out", ".AZURE_API_VERSION: is left out",
			".HOSTED_VLLM_API_KEY: is left out", ".VERTEXAI_LOCATION: is left out", ".LITELLM_MASTER_KEY: is left out",
		}},

		"addresses and prices that mean something else": {`
- {model_name: a, litellm_params: {model: azure/a, api_base: "https://east.openai.azure.com/openai/deployments/other", input_cost_per_token: 1e-6}}
- {model_name: b, litellm_params: {model: gemini/b, api_base: "https://proxy.example"}}`, `
providers:
  east: {api: azure, base_url: "https://east.openai.azure.com", api_key: "${AZURE_API_KEY}", models: {a: {price: {input: 1}}}}
  proxy: {base_url: "https://proxy.example", api_key: "${GEMINI_API_KEY}", dialects: [chat]}
models: {a: [{provider: east}], b: [{provider: proxy}]}`,
			[]string{"is cut off at /openai/deployments", "its price lacks input or output", "LiteLLM calls the vendor's own API there"}},

		"fields to set and drop": {`
- model_name: a
  litellm_params:
    model: gpt-5
    additional_drop_params: ["tools[*].strict", "tools[0].x", stream]
    extra_body: {stream: true, think: no, word: "no", cache: On, stop: null, max_tokens: 5, stop_token_ids: [2], none: {}}`, `
providers: {openai: {api_key: "${OPENAI_API_KEY}"}}
models:
  a: [{provider: openai, model: gpt-5, drop: [tools.strict], set: {think: false, word: "no", cache: true, stop: null, max_tokens: 5, stop_token_ids: [2], none: {}}}]`,
			[]string{"params[1]: is left out", "params[2]: is left out", "extra_body.stream: is left out"}},

		"texts that YAML could misread, and a key for an IP address": {`
- model_name: "a: 1"
  litellm_params:
    {model: "openai/- b", api_base: "http://10.0.0.1/v1", api_key: x, extra_body: {stop: ["\n\n", "a\n", "\tb", " ", "", "1e3", "null"], logit_bias: {50256: -100}}}
- {model_name: 3.50, litellm_params: {model: openai/.inf, api_base: "http://10.0.0.1/v1", api_key: x}}`, `
providers: {10.0.0.1: {base_url: "http://10.0.0.1/v1", api_key: "${SERVER_10_0_0_1_KEY}"}}
models:
  "a: 1": [{provider: 10.0.0.1, model: "- b", set: {stop: ["\n\n", "a\n", "\tb", " ", "", "1e3", "null"], logit_bias: {50256: -100}}}]
  "3.50": [{provider: 10.0.0.1, model: ".inf"}]`, []string{"in the variable SERVER_10_0_0_1_KEY"}},

		"own servers": {`
- {model_name: a b, litellm_params: {model: "ollama_chat/x:7b", additional_drop_params: [seed]}}
- {model_name: c, litellm_params: {model: hosted_vllm/org/y, api_base: "http://gpu:8000/v1", extra_body: {options: {think: False, k: [1, "${a}"]}}}}
- {model_name: d, litellm_params: {model: os.environ/MODEL, rpm: os.environ/RPM}}`, `
providers:
  ollama: {base_url: "http://localhost:11434/v1", dialects: [chat]}
  gpu-8000: {base_url: "http://gpu:8000/v1", dialects: [chat]}
  groq: {base_url: "https://api.groq.com/openai/v1", api_key: "${GROQ_API_KEY}", dialects: [chat], models: {llama: {limits: {rpm: 60}}}}
models:
  a b: [{provider: ollama, model: "x:7b", drop: [seed]}]
  c: [{provider: gpu-8000, model: org/y, set: {options: {think: false, k: [1, "$${a}"]}}}]
  d: [{provider: groq, model: llama}]`, []string{"is a limit in Sluice"}},

		"clouds, a shared credential, and what cannot be called": {`
- {model_name: a, litellm_params: {model: bedrock/converse/us.anthropic.claude-x, aws_region_name: us-east-1}}
- {model_name: b, litellm_params: {model: gemini-3, vertex_project: p, vertex_location: global}}
- {model_name: c, litellm_params: {model: azure/responses/c, litellm_credential_name: ours}}
- {model_name: d, litellm_params: {model: sagemaker/d}}
- {model_name: e, litellm_params: {model: openai/e}, model_info: {mode: image_generation}}
- {model_name: f, litellm_params: {model: os.environ/UNSET}}
credential_list: [{credential_name: ours, credential_values: {api_key: os.environ/OURS, azure_scope: x}}]`, `
providers:
  bedrock: {api: anthropic, auth: aws, base_url: "https://bedrock-runtime.us-east-1.amazonaws.com"}
  vertex_ai: {auth: google, base_url: "https://aiplatform.googleapis.com/v1/projects/p/locations/global", dialects: [chat]}
  azure: {api: azure, base_url: "${AZURE_API_BASE}", api_key: "${OURS}", dialects: [responses]}
models: {a: [{provider: bedrock, model: us.anthropic.claude-x}], b: [{provider: vertex_ai, model: gemini-3}], c: [{provider: azure}]}`,
			[]string{`"d" is left out`, `"e" is left out`, "UNSET is not set", `"f" is left out`, "credential_values.azure_scope: is left out"}},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := importFiles(t, "config.yaml", "model_list:\n"+c.from)
			if err != nil {
				t.Fatal(err)
			}
			if !reflect.DeepEqual(parse(t, string(result.YAML)), parse(t, c.want)) {
				t.Errorf("got\n%s\nwant%s", result.YAML, c.want)
			}
			remarks := strings.Join(result.Remarks, "\n")
			for _, want := range c.remarks {
				if !strings.Contains(remarks, want) || len(result.Remarks) != len(c.remarks) {
					t.Errorf("want %d remarks, one with %q, and got\n%s", len(c.remarks), want, remarks)
				}
			}
		})
	}
}

func TestNoSecretIsPrinted(t *testing.T) {
	result, err := importFiles(t, "config.yaml", `
model_list:
  - model_name: a
    litellm_params:
      model: openai/a
      api_base: https://me:hush-1@one.example/v1
      api_key: hush-2
      extra_headers: {X-Token: hush-3}
      extra_body: {a: {api_key: hush-4}, api_keys: [hush-12], auth: hush-13, credentials: {id: hush-14}, b: [sk-hush], c: "https://me:hush@db", "d:hush": }
      aws_secret_access_key: hush-5
  - {model_name: a, litellm_params: {model: openai/a, api_key: hush-6, "client_secret:hush-7": }}
  - {model_name: a, litellm_params: {model: openai/a, api_key: hush-8}}
  - {model_name: b, litellm_params: {model: openai/b, api_key: hush-8}}
  - {model_name: c, litellm_params: {model: openai/c, api_key: os.environ/OPENAI_KEY}}
general_settings: {master_key: hush-9, database_url: "postgres://me:hush-10@db"}
environment_variables: {OPENAI_KEY: hush-11}
`)
	if printed := fmt.Sprintf("%s %s %v", result.YAML, result.Remarks, err); err != nil || strings.Contains(printed, "hush") {
		t.Fatal(printed)
	}
	keys := map[string]bool{}
	for _, provider := range parse(t, string(result.YAML)).Providers {
		keys[provider.APIKey] = true
	}
	if len(keys) != 4 || !strings.Contains(string(result.YAML), "${SLUICE_ADMIN_KEY}") {
		t.Errorf("four keys and the admin's did not get a variable each:\n%s", result.YAML)
	}
}

func TestAHeaderThatRunsIntoItsSecretIsNotQuoted(t *testing.T) {
	_, err := importFiles(t, "config.yaml", `model_list: [{model_name: a, litellm_params: {model: gpt-5, extra_headers: {"X-Key hush": , X-Other:hush}}}]`)
	if err == nil || strings.Contains(err.Error(), "hush") || !strings.Contains(err.Error(), "config.yaml:1: model_list[0].litellm_params.extra_headers.X-Key: ") {
		t.Error(err)
	}
}

func TestIncludesAddToListsAndReplaceTheRest(t *testing.T) {
	result, err := importFiles(t,
		"config.yaml", "include: [more.yaml]\nmodel_list: [{model_name: a, litellm_params: {model: gpt-5}}]\nrouter_settings: {num_retries: 1}",
		"more.yaml", "model_list:\n- {model_name: b, litellm_params: {model: gpt-5, seed: 1}}\nrouter_settings: {num_retries: 2}")
	if err != nil {
		t.Fatal(err)
	}
	cfg := parse(t, string(result.YAML))
	if len(cfg.Models) != 2 || cfg.Retry.MaxAttempts != 3 || !strings.HasPrefix(result.Remarks[1], "more.yaml:2: ") {
		t.Errorf("got\n%s\n%q", result.YAML, result.Remarks)
	}
}

func TestAMistakeIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                             "config.yaml:1: a LiteLLM",
		"# notes\njust words":          "config.yaml:2: a LiteLLM",
		"providers: {}":                "config.yaml:1: a LiteLLM",
		"a: 1\nmodel_list: {}":         "config.yaml:2: model_list: a LiteLLM",
		"model_list: []":               "config.yaml:1: no deployment",
		"model_list:\n- model_name: a": "config.yaml:2: model_list[0]: needs a model_name",
		"model_list:\n- words":         "config.yaml:2: model_list[0]: must be a mapping",
		"model_list:\n- a: [":          "config.yaml:2: not valid YAML",
		"a: 1\ninclude: [config.yaml]": "config.yaml:2: the includes form a circle",
		"a: 1\ninclude: [no.yaml]":     "config.yaml:2: read the configuration",
		"model_list:\n- model_name: a\n  litellm_params:\n    model: gpt-5\n    rpm: 1,000": "config.yaml:5: model_list[0].litellm_params.rpm: must be a number",
	} {
		if result, err := importFiles(t, "config.yaml", text); err == nil || !strings.Contains(err.Error(), want) || result.YAML != nil {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

// The time should grow with the deployments, and not with their square.
func BenchmarkImport(b *testing.B) {
	for _, deployments := range []int{100, 1000} {
		var list, fallbacks, defaults strings.Builder
		for i := range deployments {
			fmt.Fprintf(&list, "- {model_name: m%d, litellm_params: {model: gpt-5, api_key: key%[1]d}}\n", i)
			fmt.Fprintf(&fallbacks, "{other%d: [m0]},", i)
			fmt.Fprintf(&defaults, "unknown%d,", i)
		}
		text := fmt.Sprintf("model_list:\n%srouter_settings: {fallbacks: [%s], default_fallbacks: [%s m0]}", &list, &fallbacks, &defaults)
		b.Run(fmt.Sprint(deployments, " deployments"), func(b *testing.B) {
			for b.Loop() {
				if _, err := importFiles(b, "config.yaml", text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
