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
	value, ok := map[string]string{"MODEL": "groq/llama", "RPM": "60"}[name]
	return value, ok
}

// importFiles imports the first of the files, which are given as names and texts in turn.
func importFiles(t *testing.T, files ...string) (Result, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(filepath.Clean(files[i]), []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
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
      extra_body: {auth: {api_key: hush-4}}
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
