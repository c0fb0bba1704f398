package wire

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/lab/wiretest"
	"github.com/sluice-llm/sluice/internal/provider/wire/middle"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

var routes = []Endpoint{Chat, Responses, Messages}

func nameOf(e Endpoint) string { return string(dialects[e].name) }

// only is a provider that speaks just that dialect.
func only(e Endpoint) Target {
	return Target{Server: Server{API: OpenAI, Dialects: []string{nameOf(e)}}, Quirks: middle.Quirks{Origin: middle.NewOrigin("main", "host")}}
}

func eachPair(t *testing.T, test func(t *testing.T, caller, provider Endpoint)) {
	for _, caller := range routes {
		for _, provider := range routes {
			if caller != provider {
				t.Run(nameOf(caller)+" to "+nameOf(provider), func(t *testing.T) { test(t, caller, provider) })
			}
		}
	}
}

const hi = `{"role":"user","content":"Hi"}`

// request completes fields to a body. Without turns of their own they get one.
func request(e Endpoint, fields string) []byte {
	base := `{"model":"m","messages":[` + hi + `]}`
	if e == Responses {
		base = `{"model":"m","input":[` + hi + `]}`
	}
	if !rawjson.IsObject([]byte("{" + fields + "}")) {
		panic("broken JSON: " + fields)
	}
	return rawjson.Merged([]byte(base), rawjson.Value("{"+fields+"}"))
}

func prepare(t testing.TB, target Target, e Endpoint, body []byte, stream bool) Exchange {
	t.Helper()
	x, err := Prepare(target, e, body, stream)
	if err != nil {
		t.Fatalf("%s: %v", body, err)
	}
	return x
}

func at(body []byte, path string) []byte { return []byte(gjson.GetBytes(body, path).Raw) }

func user(part string) string { return `"messages":[{"role":"user","content":[` + part + `]}]` }

func TestWhatRequestsBecome(t *testing.T) {
	const tool = `"tools":[{"type":"function","function":{"name":"f"}}]`
	const mark = `,"prompt_cache_breakpoint":{"mode":"explicit"}}`
	for _, c := range []struct {
		from, to                    Endpoint
		fields, path, want, dropped string
	}{
		{Chat, Messages, `"n":1,"temperature":1.0,"top_p":1,"frequency_penalty":0.0,"logprobs":false,"seed":null,"metadata":{},"response_format":{"type":"text"},"tool_choice":"auto"`,
			"@this", `{"model":"m","max_tokens":8192,"messages":[` + hi + `]}`, ""},
		{Chat, Messages, `"max_completion_tokens":2,"max_tokens":1`, "max_tokens", `2`, ""},
		{Chat, Messages, `"stop":"x"`, "stop_sequences", `["x"]`, ""},
		{Chat, Messages, tool, "tools", `[{"name":"f","input_schema":{"type":"object","properties":{}}}]`, ""},
		{Chat, Messages, tool + `,"parallel_tool_calls":false`, "tool_choice", `{"type":"auto","disable_parallel_tool_use":true}`, ""},
		{Chat, Messages, tool + `,"parallel_tool_calls":false,"tool_choice":"none"`, "tool_choice", `{"type":"none"}`, ""},
		{Chat, Messages, tool + `,"tool_choice":{"type":"function","function":{"name":"f"}}`, "tool_choice", `{"type":"tool","name":"f"}`, ""},
		{Chat, Messages, `"response_format":{"type":"json_schema","json_schema":{"name":"x","description":"D","schema":{"type":"object"}}}`,
			"output_config.format.schema", `{"type":"object","description":"D"}`, ""},
		{Chat, Messages, `"seed":1,"metadata":{"a":"b"},"response_format":{"type":"json_object"},"a\r\nb, c":1`,
			"system", `"Answer with one valid JSON object and nothing else: no other text, and no code fence."`, "seed,a__b__c,metadata"},
		{Chat, Messages, `"messages":[{"role":"developer","content":"A"},` + hi + `,{"role":"system","content":[{"type":"text","text":"B","cache_control":{"type":"ephemeral"}}]}]`,
			"[system,messages]", `["A",[{"role":"user","content":[{"type":"text","text":"Hi"},{"type":"text","text":"B","cache_control":{"type":"ephemeral"}}]}]]`, ""},
		{Chat, Messages, user(strings.Repeat(`{"type":"text","text":"A"`+mark+",", 5) + `{"type":"text","text":"B"}`),
			"messages.0.content.#.cache_control.type", `["ephemeral","ephemeral","ephemeral","ephemeral"]`, "prompt_cache_breakpoint"},
		// An answer as an SDK sends it back, with empty text, then two results around a user's remark.
		{Chat, Messages, `"messages":[` + hi + `,{"role":"assistant","content":"","refusal":null,"annotations":[],"audio":null,"tool_calls":[
			{"id":"f.0","type":"function","function":{"name":"f","arguments":""}},{"id":"f:0","type":"function","function":{"name":"f","arguments":"{"}}]},
			{"role":"tool","tool_call_id":"f.0","name":"f","content":""},` + hi + `,{"role":"tool","tool_call_id":"f:0","content":"2"}]`,
			"messages", `[` + hi + `,{"role":"assistant","content":[{"type":"tool_use","id":"f_2e0","name":"f","input":{}},{"type":"tool_use","id":"f_3a0","name":"f","input":{"invalid_arguments":"{"}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"f_2e0"},{"type":"tool_result","tool_use_id":"f_3a0","content":"2"},{"type":"text","text":"Hi"}]}]`, ""},

		{Chat, Responses, tool + `,"max_tokens":5,"store":true,"reasoning_effort":"low","response_format":{"type":"json_object"},` + user(`{"type":"text","text":"A"`+mark), "@this",
			`{"model":"m","input":[{"type":"message","role":"user","content":[{"type":"input_text","text":"A"` + mark + `]}],"max_output_tokens":16,"store":false,
			"tools":[{"type":"function","name":"f","parameters":{"type":"object","properties":{}},"strict":false}],"reasoning":{"effort":"low"},
			"text":{"format":{"type":"json_object"}},"include":["reasoning.encrypted_content"]}`, "store"},

		{Messages, Chat, `"thinking":{"type":"disabled"},"system":[{"type":"text","text":"A","cache_control":{"type":"ephemeral"}},{"type":"text","text":"B"}]`,
			"@this", `{"model":"m","messages":[{"role":"system","content":"A\n\nB"},` + hi + `]}`, "cache_control"},
		{Messages, Chat, `"thinking":{"type":"adaptive"},"output_config":{"effort":"high"},"context_management":{"edits":[]}`,
			"reasoning_effort", `"high"`, "context_management,thinking"},
		{Messages, Chat, `"thinking":{"type":"enabled","budget_tokens":8000}`, "reasoning_effort", `"medium"`, ""},
		{Messages, Chat, `"metadata":{"user_id":"` + strings.Repeat("u", 150) + `"}`, "user", `"816752062318c8f216b0d347163d40e9"`, ""},
		{Messages, Chat, `"tools":[{"name":"f"}],"tool_choice":{"type":"tool","name":"f"}`, "tool_choice", `{"type":"function","function":{"name":"f"}}`, ""},
		{Messages, Chat, user(`{"type":"tool_result","tool_use_id":"a","is_error":true,"content":[{"type":"text","text":"No"},{"type":"image","source":{"type":"url","url":"u"}}]}`),
			"messages", `[{"role":"tool","tool_call_id":"a","content":"Error: No"},{"role":"user","content":[{"type":"image_url","image_url":{"url":"u"}}]}]`, ""},
		{Messages, Chat, user(`{"type":"document","title":"T","source":{"type":"text","media_type":"text/plain","data":"D"}}`), "messages.0.content", `"T\n\nD"`, ""},
		{Messages, Responses, user(`{"type":"tool_result","tool_use_id":"a","content":[{"type":"document","source":{"type":"url","url":"u"}}]}`),
			"input", `[{"type":"function_call_output","call_id":"a","output":[{"type":"input_file","file_url":"u"}]}]`, ""},

		{Responses, Chat, `"instructions":"A","store":false,"include":["reasoning.encrypted_content"],"client_metadata":{"a":"b"},"input":[
			{"type":"additional_tools","role":"developer","tools":[{"type":"web_search"},{"type":"namespace","name":"n","tools":[{"type":"function","name":"f"}]}]},
			{"role":"developer","content":"B"},` + hi + `,{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"x"},
			{"type":"function_call","call_id":"a","namespace":"n","name":"f","arguments":"{}"},{"type":"custom_tool_call","call_id":"b","name":"g","input":"\"\n"},
			{"role":"developer","content":"C"},{"type":"function_call_output","call_id":"a","output":"1"},{"type":"custom_tool_call_output","call_id":"b","output":"2"}]`,
			"[messages,tools.#.function.name]", `[[{"role":"system","content":"A\n\nB"},` + hi + `,{"role":"assistant","content":null,"tool_calls":[
			{"id":"a","type":"function","function":{"name":"n__f","arguments":"{}"}},{"id":"b","type":"function","function":{"name":"g","arguments":"{\"input\":\"\\\"\\n\"}"}}]},
			{"role":"tool","tool_call_id":"a","content":"1"},{"role":"tool","tool_call_id":"b","content":"2"},{"role":"user","content":"C"}],["n__f"]]`,
			"tools.web_search,reasoning,client_metadata"},
		{Responses, Messages, `"tools":[{"type":"function","name":"f"},{"type":"function","name":"g"}],"tool_choice":{"type":"allowed_tools","mode":"required","tools":[{"type":"function","name":"g"}]}`,
			"[tools.#.name,tool_choice]", `[["g"],{"type":"any"}]`, ""},
	} {
		x := prepare(t, only(c.to), c.from, request(c.from, c.fields), false)
		wiretest.Equal(t, at(x.Body, c.path), c.want)
		if got := strings.Join(x.Dropped, ","); got != c.dropped {
			t.Errorf("%s: dropped %q, want %q", c.fields, got, c.dropped)
		}
	}
}

func TestARequirementNamesItsField(t *testing.T) {
	for _, c := range []struct {
		from, to      Endpoint
		fields, field string
	}{
		{Chat, Messages, `"stop":"\n"`, "stop"},
		{Chat, Messages, `"max_tokens":"9"`, "max_tokens"},
		{Chat, Messages, `"messages":[` + hi + `,{"role":"assistant","content":"x"}]`, "messages"},
		{Chat, Messages, user(`{"type":"input_audio","input_audio":{"data":"AA"}}`), "messages[0].content[0].type"},
		{Chat, Responses, user(`{"type":"file","file":{"file_id":"f"}}`), "messages[0].content[0].file.file_id"},
		{Chat, Messages, user(`{"type":"image_url","image_url":{"url":"data:image/svg+xml;base64,AA"}}`), "messages[0].content[0].image_url.url"},
		{Chat, Messages, `"messages":[` + strings.Repeat(`{"role":"user"},`, 20000) + hi + `]`, "body"},
		{Messages, Chat, `"messages":[` + hi + `,{"role":"assistant","content":"{"}]`, "messages"},
		{Messages, Chat, user(`{"type":"document","source":{"type":"url","url":"u"}}`), "messages[0].content[0].source"},
		{Messages, Chat, `"tools":[{"type":"web_search_20250305","name":"s"},{"name":"f"}],"tool_choice":{"type":"tool","name":"s"}`, "tool_choice"},
		{Responses, Chat, `"input":[` + hi + `,{"id":"msg_1"}]`, "input[1].id"},
		{Responses, Chat, `"input":[{"type":"compaction","encrypted_content":"x"}]`, "input[0].type"},
	} {
		err := Carries(only(c.to), c.from, request(c.from, c.fields))
		if refusal, ok := errors.AsType[*RequestError](err); !ok || refusal.Param != c.field || !strings.Contains(refusal.Message, "dialects have "+nameOf(c.from)) {
			t.Errorf("%.200s: got %v, want a refusal of %s", c.fields, err, c.field)
		}
	}
}

func TestTheManualSaysWhatBecomesOfEachField(t *testing.T) {
	page, err := os.ReadFile("../../../docs/dialects.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := regexp.MustCompile("(?m)^\\| (chat|responses|messages) \\| (`.*`) \\| ?(\\w*) \\| ?(\\w*) \\| ?(\\w*) \\|$").FindAllStringSubmatch(string(page), -1)
	if len(rows) < 20 {
		t.Fatalf("found %d rows", len(rows))
	}
	eachPair(t, func(t *testing.T, caller, provider Endpoint) {
		plain := prepare(t, only(provider), caller, request(caller, ""), false)
		column := map[Endpoint]int{Chat: 3, Responses: 4, Messages: 5}[provider]
		for _, row := range rows {
			if row[1] != nameOf(caller) {
				continue
			}
			for fields := range strings.SplitSeq(strings.Trim(row[2], "`"), "`, `") {
				x, err := Prepare(only(provider), caller, request(caller, fields), false)
				got := "lost"
				switch {
				case err != nil:
					got = "required"
				case len(x.Dropped) > 0:
					got = "dropped"
				case string(x.Body) != string(plain.Body):
					got = "carried"
				}
				if got != row[column] {
					t.Errorf("%s is %s, and the manual says %q", fields, got, row[column])
				}
			}
		}
	})
}

func TestClaudeCodesTurnsKeepTheirBytes(t *testing.T) {
	const first = hi + `,{"role":"system","content":"10 left"}`
	for _, provider := range []Endpoint{Chat, Responses} {
		turns := func(version, messages string) string {
			x := prepare(t, only(provider), Messages, request(Messages,
				`"system":[{"type":"text","text":"x-anthropic-billing-header: cc_version=`+version+`;"},{"type":"text","text":"Be brief."}],"messages":[`+messages+`]`), false)
			return string(x.Body)
		}
		before, after := turns("1", first), turns("2", first+`,{"role":"assistant","content":"Yes?"},`+hi+`,{"role":"system","content":"9 left"}`)
		opening := before[:strings.LastIndex(before, "10 left")+len("10 left")]
		if !strings.HasPrefix(after, opening) || !strings.Contains(after, "9 left") || strings.Count(after, `"system"`) > 1 || strings.Contains(after, "cc_version") {
			t.Errorf("got\n%s\nand then\n%s", before, after)
		}
	}
}

func TestDropComesBeforeTranslationAndSetAfter(t *testing.T) {
	for provider, want := range map[Endpoint]string{
		Chat:     `{"model":"m","messages":[` + hi + `],"extra":{"a":1,"b":false},"top_k":3}`,
		Messages: `{"model":"m","max_tokens":8192,"messages":[` + hi + `],"extra":{"b":false},"top_k":3}`,
	} {
		target := only(provider)
		target.Drop, target.Set = []string{"n", "messages.name", "absent"}, `{"extra":{"b":false},"top_k":3}`
		x := prepare(t, target, Chat, request(Chat, `"n":3,"extra":{"a":1,"b":true},"messages":[{"role":"user","name":"Ann","content":"Hi"}]`), false)
		wiretest.Equal(t, x.Body, want)
		if got := strings.TrimSuffix(strings.Join(x.Dropped, ","), ",extra"); got != "n,messages.name" {
			t.Errorf("dropped %q", x.Dropped)
		}
	}
}

func TestBesideTheReleaseOnlyWhatItTranslatesIsCarried(t *testing.T) {
	for _, c := range []struct {
		from, to Endpoint
		body     []byte
		carried  bool
	}{
		{Chat, Messages, []byte(wiretest.ChatRequest), true},
		{Messages, Chat, []byte(wiretest.MessagesRequest), true},
		{Chat, Messages, request(Chat, `"prompt_cache_key":"k","n":1`), true},
		{Chat, Chat, request(Chat, `"seed":1`), true},
		{Chat, Messages, request(Chat, `"seed":1`), false},
		{Chat, Messages, request(Chat, `"response_format":{"type":"json_object"}`), false},
		{Chat, Messages, request(Chat, `"tools":[{"type":"function","function":{"name":"a.b"}}]`), false},
		{Messages, Chat, request(Messages, `"thinking":{"type":"enabled","budget_tokens":2000}`), false},
		{Responses, Messages, request(Responses, ""), false},
	} {
		target := only(c.to)
		target.BesideRelease = func() bool { return true }
		if err := Carries(target, c.from, c.body); (err == nil) != c.carried {
			t.Errorf("%s: got %v", c.body, err)
		}
	}
}

func TestATranslationStaysWithinFourCopies(t *testing.T) {
	line := strings.Repeat(`say \"so\"\n`, 100)
	turn := `{"role":"user","content":"` + line + `"},{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{\"a\":\"` +
		strings.Repeat("x", 500) + `\"}"}}]},{"role":"tool","tool_call_id":"a","content":"` + line + `"},`
	for name, fields := range map[string]string{
		"text":  user(`{"type":"text","text":"` + strings.Repeat(line, 2000) + `"}`),
		"image": user(`{"type":"image_url","image_url":{"url":"data:image/png;base64,` + strings.Repeat("AAAA", 1<<19) + `"}}`),
		"tools": `"messages":[` + strings.Repeat(turn, 1000) + hi + `]`,
	} {
		eachPair(t, func(t *testing.T, caller, provider Endpoint) {
			body := prepare(t, only(caller), Chat, request(Chat, fields), false).Body
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			prepare(t, only(provider), caller, body, false)
			runtime.ReadMemStats(&after)
			// Garbage counts too, and so does the body itself.
			copies := 1 + float64(after.TotalAlloc-before.TotalAlloc)/float64(len(body))
			t.Log(name, fmt.Sprintf("%.2f", copies))
			if copies > 4 {
				t.Errorf("%s took %.1f copies", name, copies)
			}
		})
	}
}
