package jobs

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

// turn is one request. In its fields, LONG stands for a text that is long enough to be cached.
type turn struct {
	endpoint wire.Endpoint
	fields   string
	session  Session
	change   func(*subjects.Record)
}

func pooled() *config.Config {
	cfg := config.Default()
	cfg.Pools = map[string]config.Pool{"fleet": {}, "homeless": {AffinityWait: new(time.Duration)}}
	cfg.Models = map[string][]config.Target{"m": {{Provider: "a"}, {Pool: "fleet"}}, "direct": {{Provider: "a"}}, "homeless": {{Pool: "homeless"}}}
	return cfg
}

func (c turn) hash(t *testing.T) uint64 {
	body := []byte(`{"model":"m",` + strings.ReplaceAll(c.fields, "LONG", strings.Repeat(`a line\n`, 700)) + "}")
	summary, err := wire.Inspect(c.endpoint, body)
	if err != nil {
		t.Fatalf("%s: %v", c.fields, err)
	}
	record := &subjects.Record{Model: "m"}
	record.Tenant, record.Endpoint, record.InputTokens = "acme", string(c.endpoint), summary.InputTokens
	if c.change != nil {
		c.change(record)
	}
	return conversation(pooled(), record, c.session, body)
}

func TestTurnsShareAHashThatNoOtherConversationHas(t *testing.T) {
	const (
		system  = `{"role":"system","content":"LONG"}`
		mark    = `"cache_control":{"type":"ephemeral"}`
		later   = `{"role":"assistant","content":"yes"},{"role":"user","content":"and?"}`
		billing = "x-anthropic-billing-header: cc_version=2.1; cch="
	)
	chat := func(fields string) turn { return turn{endpoint: wire.Chat, fields: fields} }
	messages := func(fields string) turn { return turn{endpoint: wire.Messages, fields: fields} }
	responses := func(fields string) turn { return turn{endpoint: wire.Responses, fields: fields} }
	image := func(data string) turn {
		return chat(`"messages":[` + system + `,{"role":"user","content":[{"type":"image_url","image_url":{"url":"` + data + `"}}]}]`)
	}
	seen := map[uint64]string{0: "no conversation"}
	for name, turns := range map[string][]turn{
		"a chat": {
			chat(`"messages":[` + system + `,{"role":"user","content":"é"}]`),
			chat(`"tools":[{}],"messages":[` + system + `,{"content":[{"text":"\u00e9","type":"text"}], "role":"user"},` + later + `]`),
		},
		"another question":      {chat(`"messages":[` + system + `,{"role":"user","content":"b"}]`)},
		"another system prompt": {chat(`"messages":[{"role":"system","content":"LONG!"},{"role":"user","content":"b"}]`)},
		"an image":              {image("data:1")},
		"another image":         {image("data:2")},
		"Claude Code": {
			messages(`"system":[{"type":"text","text":"` + billing + `1;"},{"type":"text","text":"LONG",` + mark + `}],` +
				`"messages":[{"role":"user","content":[{"type":"text","text":"c",` + mark + `}]},{"role":"system","content":"9 tokens"}]`),
			messages(`"messages":[{"role":"user","content":"c"},` + later + `],"metadata":{"user_id":"ann"},` +
				`"system":[{"type":"text","text":"` + billing + `2;"},{"type":"text","text":"LONG"}]`),
			messages(`"system":"` + billing + `3;\nLONG","messages":[{"role":"user","content":"c"}]`),
		},
		"a response": {
			responses(`"instructions":"LONG","input":"d"`),
			responses(`"instructions":"LONG","input":[{"type":"message","id":"1","role":"user","content":[{"type":"input_text","text":"d"}]},{"type":"reasoning"},` + later + `]`),
		},
		"a question after shared instructions": {
			responses(`"input":[{"role":"user","content":"LONG"},{"role":"user","content":"e"}]`),
			responses(`"input":[{"role":"user","content":"LONG"},{"role":"user","content":"e"},` + later + `]`),
		},
		"another after the same": {responses(`"input":[{"role":"user","content":"LONG"},{"role":"user","content":"f"}]`)},
		"a name, from the first place that has one": {
			{wire.Completions, `"prompt_cache_key":"other"`, Session{Name: "s1", Client: "other"}, nil},
			{wire.Responses, `"prompt_cache_key":"s1","input":"LONG"`, Session{Client: "other"}, nil},
			{wire.Messages, `"metadata":{"user_id":"user_1_account__session_other"}`, Session{Client: "s1"}, nil},
			messages(`"metadata":{"user_id":"{\"device_id\":\"1\",\"session_id\":\"s1\"}"}`),
			messages(`"metadata":{"user_id":"user_1_account__session_s1"}`),
		},
		"another name":   {chat(`"prompt_cache_key":"s2"`)},
		"another tenant": {{wire.Chat, `"prompt_cache_key":"s2"`, Session{}, func(r *subjects.Record) { r.Tenant = "globex" }}},
	} {
		first := turns[0].hash(t)
		if other, taken := seen[first]; taken {
			t.Errorf("%q has the hash of %q", name, other)
		}
		seen[first] = name
		for i, later := range turns {
			if later.hash(t) != first {
				t.Errorf("%s: turn %d has another hash", name, i)
			}
		}
	}
}

func TestSomeJobsHaveNoConversation(t *testing.T) {
	const long = `"messages":[{"role":"user","content":"LONG"}]`
	named := Session{Name: "s"}
	for name, c := range map[string]turn{
		"a short prompt": {wire.Chat, `"messages":[{"role":"user","content":"hi"}],"metadata":{"user_id":"ann"}`, Session{}, nil},
		"no user turn":   {wire.Chat, `"messages":[{"role":"system","content":"LONG"}]`, Session{}, nil},
		"a completion":   {wire.Completions, `"prompt":"LONG"`, Session{}, nil},
		"a template":     {wire.Chat, long, Session{}, func(r *subjects.Record) { r.Inputs = []string{"text"} }},
		"embeddings":     {wire.Embeddings, `"input":"LONG"`, named, nil},
		"a batch's line": {wire.Chat, long, named, func(r *subjects.Record) { r.Line = &subjects.BatchPlace{} }},
		"no pool":        {wire.Chat, long, named, func(r *subjects.Record) { r.Model = "direct" }},
		"no affinity":    {wire.Chat, long, named, func(r *subjects.Record) { r.Model = "homeless" }},
	} {
		if hash := c.hash(t); hash != 0 {
			t.Errorf("%s has the conversation %d", name, hash)
		}
	}
}

func BenchmarkConversationOf400KB(b *testing.B) {
	message := fmt.Sprintf(`{"role":"user","content":"%s"},{"role":"assistant","content":"yes"},`, strings.Repeat(`a line of text\n`, 625))
	for name, messages := range map[string]string{
		"many turns": strings.Repeat(message, 40) + "{}",
		"one turn":   fmt.Sprintf(`{"role":"user","content":"%s"}`, strings.Repeat(`a line of text\n`, 25_000)),
	} {
		cfg, record, body := pooled(), &subjects.Record{Model: "m"}, []byte(`{"model":"m","messages":[`+messages+`]}`)
		record.InputTokens = len(body) / 4
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				conversation(cfg, record, Session{}, body)
			}
		})
	}
}
