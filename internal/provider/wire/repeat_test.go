package wire

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/wiretest"
	"github.com/sluice-llm/sluice/internal/provider/wire/sse"
)

func TestAnEventThatRepeatsTheLastCountsAsIfItWereRead(t *testing.T) {
	shapes := map[Endpoint][]string{
		Chat: {
			wiretest.Chunk(`{"content":%s}`, ""),
			wiretest.Chunk(`{"content":%s}`, "stop"),
			wiretest.Chunk(`{"tool_calls":[{"index":0,"function":{"arguments":%s}}]}`, ""),
			wiretest.Chunk(`{"reasoning":"hm","content":%s}`, ""),
			` {"choices":[{"index":1,"delta":{"content": %s }}],"usage":{"prompt_tokens":3,"completion_tokens":4}}`,
		},
		Completions: {`{"choices":[{"text":%s}]}`},
		Messages: {
			`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":%s}}`,
			`{"delta":{"text":%s,"type":"text_delta"},"index":0,"type":"content_block_delta"}`,
			`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":%s}}`,
		},
		Responses: {`{"type":"response.output_text.delta","delta":%s}`},
	}
	texts := []string{`"a"`, `"Hé"`, `""`, `"\"\n\ud83d\ude00"`, `"error"`, `"b" `, `null`, `"`, `"\"`, `"a","x":"b"`, `"a"},"error":{"m":"b"`, "\"\x01\""}
	random, skipped := rand.New(rand.NewPCG(1, 2)), 0
	buffer := make([]byte, 0, 1024) // as in the parser, each event overwrites the last
	for _, endpoint := range []Endpoint{Chat, Completions, Messages, Responses} {
		quick, thorough, shape := progress{endpoint: endpoint}, progress{endpoint: endpoint}, shapes[endpoint][0]
		for range 2000 {
			if random.IntN(5) == 0 {
				shape = shapes[endpoint][random.IntN(len(shapes[endpoint]))]
			}
			name := []string{"", "", "", "", "delta", "error"}[random.IntN(6)]
			buffer = append(buffer[:0], strings.Replace(shape, "%s", texts[random.IntN(len(texts))], 1)...)
			event := sse.Event{Name: name, Data: buffer}
			if _, repeats := quick.lastEvent.repeatedBy(&event); repeats {
				skipped++
			}
			same := event
			got, want := fmt.Sprint(quick.follow(&event)), fmt.Sprint(thorough.read(&same))
			thorough.lastEvent, thorough.lastText = quick.lastEvent, quick.lastText
			if got != want || event.Name != same.Name || !reflect.DeepEqual(quick, thorough) {
				t.Fatalf("%s, after %s:\n got %s, %+v\nwant %s, %+v", endpoint, event.Data, got, quick, want, thorough)
			}
		}
	}
	if skipped < 100 {
		t.Errorf("only %d events were passed on unread", skipped)
	}
}
