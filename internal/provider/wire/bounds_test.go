package wire

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/lab/wiretest"
	"github.com/sluice-llm/sluice/internal/provider/wire/middle"
)

// Each body has two parts whose product would take minutes, or hundreds of times its memory.
func TestARequestCostsNoMoreThanItsLength(t *testing.T) {
	const many, some = 200_000, 300
	repeat := strings.Repeat
	schema := func(description, fields string) string {
		return `"messages":[` + hi + `],"response_format":{"type":"json_schema","json_schema":{"description":"` + description + `","schema":{` + fields + `"type":"object"}}}`
	}
	sealedCall := func(data string) string {
		mark := fmt.Sprintf(`{"id":"a","seals":[{"in":"chat","by":%q,"data":{%s}}]}`, only(Chat).Account, data)
		return `{"type":"tool_use","name":"f","id":"` + middle.MarkPrefix + base64.RawURLEncoding.EncodeToString([]byte(mark)) + `"},`
	}
	assistant := func(blocks string) string {
		return `"messages":[{"role":"assistant","content":[` + blocks + `{"type":"text"}]},` + hi + `]`
	}
	withSet, unreasoned := only(Chat), only(Responses)
	withSet.Set, unreasoned.NoReasoning = `{"user":"`+repeat("u", some)+`"}`, true
	for name, c := range map[string]struct {
		from   Endpoint
		to     Target
		fields string
	}{
		"a long description and a wide schema": {Chat, only(Messages), schema(repeat(`\"`, many), repeat(`"a":0,`, many))},
		"a description that is repeated":       {Chat, only(Messages), schema(repeat("d", many), repeat(`"description":0,`, some))},
		"a field that is set, and repeated":    {Chat, withSet, repeat(`"user":0,`, some) + `"n":1`},
		"a seal that repeats its signature":    {Messages, only(Chat), assistant(sealedCall(repeat(`"extra_content":0,`, many) + `"call":"a"`))},
		"calls that share a signature": {Messages, only(Chat),
			assistant(sealedCall(`"call":"a","extra_content":"`+repeat("s", many)+`"`) + repeat(`{"type":"tool_use","name":"f","id":"a"},`, some))},
		"an item that repeats its id": {Responses, unreasoned, `"input":[{` + repeat(`"id":0,`, many) + `"a":0}]`},
		"an id that must be escaped":  {Chat, only(Messages), `"messages":[{"role":"tool","tool_call_id":"` + repeat(".", many) + `"}]`},
	} {
		t.Run(name, func(t *testing.T) {
			body, start := []byte(`{"model":"m",`+c.fields+`}`), time.Now()
			x, err := Prepare(c.to, c.from, body, false)
			if took := time.Since(start); err != nil || len(x.Body) > 2*len(body) || took > 20*time.Second {
				t.Errorf("%d bytes became %d in %v, with the error %v", len(body), len(x.Body), took, err)
			}
		})
	}
}

func TestAnAnswersBlocksAreBounded(t *testing.T) {
	var unfinished []string
	for i := range 2000 {
		unfinished = append(unfinished, fmt.Sprintf(`{"index":%d}`, i))
	}
	for name, c := range map[string]struct {
		provider Endpoint
		answer   string
	}{
		"calls that wait":    {Chat, wiretest.Data(wiretest.Chunk(`{"tool_calls":[`+strings.Join(unfinished, ",")+`]}`, "stop"))},
		"blocks that follow": {Messages, `{"content":[` + strings.Repeat(`{"type":"text"},`, 1<<16) + `{"type":"text"}]}`},
	} {
		if _, err := answerTo(t, only(c.provider), Responses, request(Responses, ""), c.answer); !errors.Is(err, middle.ErrBlocks) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAHugeModelNameIsNotRepeatedInEveryChunk(t *testing.T) {
	stream := wiretest.Named(`{"type":"message_start","message":{"model":"`+strings.Repeat("m", 100_000)+`"}}`,
		`{"type":"content_block_delta","delta":{"text":"Hi"}}`, `{"type":"message_stop"}`)
	x := prepare(t, only(Messages), Chat, request(Chat, ""), true)
	if events, _, err := push(&x, stream); err != nil || len(events) > len(stream) {
		t.Errorf("%d bytes became %d, with the error %v", len(stream), len(events), err)
	}
}
