package wire

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/provider/wire/middle"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

const seeds = 300

type generator struct{ *rand.Rand }

func newGenerator(seed int) generator { return generator{rand.New(rand.NewPCG(uint64(seed), 15))} }

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) words() string {
	text := fmt.Sprint("w", g.IntN(1000))
	for range g.IntN(6) {
		text += pick(g, " ", "\n", `"`, `\`, "é", "😀", "<b>", "\t", "{", "]", "\x01", ",")
	}
	return text + "."
}

func (g generator) text() middle.Block { return middle.Block{Text: rawjson.Escape(g.words())} }

func (g generator) call() middle.Block {
	arguments, _ := json.Marshal(pick[any](g, struct{}{}, struct{ A string }{g.words()}, struct{ B []int }{g.Perm(3)}))
	return middle.Block{Kind: middle.Call, ID: rawjson.Text(fmt.Sprint("call_", g.Uint32())), Name: pick[rawjson.Text](g, "f", "g"), Text: rawjson.Escape(string(arguments))}
}

func (g generator) userBlock() middle.Block {
	block := pick(g, g.text(), g.text(),
		middle.Block{Kind: middle.Image, Text: "https://example.com/a,b.png", Attachment: &middle.Attachment{}},
		middle.Block{Kind: middle.Image, Text: "AA+/", Attachment: &middle.Attachment{Media: "image/png"}},
		middle.Block{Kind: middle.File, Text: "JVBE", Name: "a.pdf", Attachment: &middle.Attachment{Media: middle.PDF}})
	if g.IntN(20) == 0 {
		block.Cache = &middle.Setting{Name: middle.CacheBreakpoint, Value: `{"mode":"explicit"}`}
	}
	return block
}

func (g generator) request(d middle.Dialect) *middle.Request {
	r := middle.NewRequest(d, "")
	r.Model = "m"
	setting := func(values ...rawjson.Value) middle.Setting { return middle.Setting{Value: pick(g, values...)} }
	r.MaxTokens, r.Temperature, r.TopP = setting("16", "4096"), setting("", "0", "0.25"), setting("", "0.9")
	r.Effort, r.User, r.Tier = setting("", `"low"`, `"max"`), setting("", `"u1"`), setting("", `"default"`)
	r.Format = pick(g, middle.Format{}, middle.Format{JSON: true, Strict: true, Schema: `{"type":"object","maximum":12345678901234567890}`})
	if g.IntN(3) > 0 {
		r.Tools = []middle.Tool{{Name: "f", Description: g.text().Text, Schema: middle.NoArguments, Strict: g.IntN(2) == 0}, {Name: "g", Schema: `{"type":"object"}`}}
		r.Choice = pick(g, middle.Choice{Mode: middle.Auto}, middle.Choice{Mode: middle.Required}, middle.Choice{Mode: middle.Required, Name: "g"})
		r.Serial = g.IntN(2) == 0
	}
	if g.IntN(2) == 0 {
		r.Add(middle.System, g.text())
	}
	r.Add(middle.User, g.userBlock(), g.userBlock())
	for range g.IntN(4) {
		said, results := []middle.Block{g.text()}, []middle.Block(nil)
		for range g.IntN(3) {
			call := g.call()
			said, results = append(said, call), append(results, middle.Block{Kind: middle.Result, ID: call.ID, Parts: []middle.Block{g.text()}})
		}
		r.Add(middle.Assistant, said[g.IntN(min(2, len(said))):]...)
		if results == nil || g.IntN(2) == 0 {
			results = append(results, g.userBlock())
		}
		r.Add(middle.User, results...)
	}
	return r
}

func describe(b *middle.Block, withCache bool) string {
	text := fmt.Sprintf("%d %q %s %s %t", b.Kind, b.Text.Decode(), b.ID, b.Name, withCache && b.Cache != nil)
	if b.Attachment != nil {
		text += b.Attachment.Media
	}
	for _, part := range b.Parts {
		text += " [" + describe(&part, withCache) + "]"
	}
	return text
}

// facts lists all that a request says, however its turns are divided.
func facts(r *middle.Request, withCache bool) string {
	lines := []string{fmt.Sprintln(r.MaxTokens.Value, r.Temperature.Value, r.TopP.Value, r.Effort.Value, r.User.Value, r.Tier.Value, r.Format.Schema, r.Format.Strict, r.Choice, r.Serial)}
	for _, tool := range r.Tools {
		lines = append(lines, fmt.Sprintf("%s %q %s %t", tool.Name, tool.Description.Decode(), tool.Schema, tool.Strict))
	}
	for _, turn := range r.Turns {
		for _, block := range turn.Blocks {
			lines = append(lines, fmt.Sprint(turn.Role, " ", describe(&block, withCache)))
		}
	}
	return strings.Join(lines, "\n")
}

func TestConversationsGoThereAndBack(t *testing.T) {
	eachPair(t, func(t *testing.T, caller, provider Endpoint) {
		for seed := range seeds {
			from := dialects[caller]
			original := newGenerator(seed).request(from.name)
			body := from.writeRequest(newGenerator(seed).request(from.name), middle.Target{Quirks: middle.Quirks{OpenAI: true}})
			outward, homeward := only(provider), only(caller)
			outward.OpenAI, homeward.OpenAI = true, true
			there := prepare(t, outward, caller, body, false)
			back := prepare(t, homeward, provider, there.Body, false)
			dropped := slices.Concat(there.Dropped, back.Dropped)
			withCache := len(dropped) == 0
			if slices.ContainsFunc(dropped, func(name string) bool { return name != middle.CacheControl && name != middle.CacheBreakpoint }) {
				t.Fatalf("seed %d: dropped %q", seed, dropped)
			}
			if got, want := facts(from.readRequest(rawjson.Of(back.Body)), withCache), facts(original, withCache); got != want {
				t.Fatalf("seed %d: got\n%s\nwant\n%s\nby way of %s", seed, got, want, there.Body)
			}
			if again := prepare(t, outward, caller, body, false); string(again.Body) != string(there.Body) {
				t.Fatalf("seed %d: one request became both\n%s\n%s", seed, there.Body, again.Body)
			}
		}
	})
}

func (g generator) answer() middle.Answer {
	a := middle.Answer{Stop: pick(g, middle.Finished, middle.Finished, middle.Length, middle.Filtered)}
	a.Usage = middle.Usage{Input: 100 + g.Int64N(100), Output: 10 + g.Int64N(9), CacheRead: g.Int64N(50), CacheWrite: g.Int64N(50), Reasoning: g.Int64N(9)}
	if g.IntN(4) > 0 {
		a.Blocks = append(a.Blocks, g.text())
	}
	for range g.IntN(4) {
		a.Blocks = append(a.Blocks, g.call())
		if a.Stop == middle.Finished {
			a.Stop = middle.CalledTools
		}
	}
	return a
}

// stream writes an answer's events, with its texts cut at random.
func (g generator) stream(e Endpoint, a middle.Answer) string {
	var w rawjson.Writer
	reply := middle.Reply{Dialect: dialects[e].name, Usage: true}
	s := middle.NewStream(reply, middle.Origin{}, dialects[e].newWriter(&w, reply), 7)
	for _, block := range a.Blocks {
		part := s.Start(block.Kind)
		part.ID, part.Name = block.ID, block.Name
		for rest := []rune(block.Text.Decode()); len(rest) > 0; {
			n := 1 + g.IntN(len(rest))
			_ = s.Add(part, rawjson.Escape(string(rest[:n])))
			rest = rest[n:]
		}
	}
	_ = s.End(a.Stop, a.Usage)
	return string(w.Bytes)
}

func summary(a middle.Answer) string {
	text := fmt.Sprint(a.Stop, a.Usage)
	for _, block := range a.Blocks {
		text += "\n" + describe(&block, false)
	}
	return text
}

func readWhole(t *testing.T, e Endpoint, whole []byte) string {
	x := Exchange{Endpoint: e}
	usage, err := x.checkAnswer(whole)
	read := x.newTranslation(false)
	if err == nil {
		err = read.reader.Whole(rawjson.Of(whole))
	}
	if err == nil {
		_, err = read.end(nil, usage)
	}
	if err != nil {
		t.Fatalf("%s: %v", whole, err)
	}
	for i := range read.stream.Blocks {
		read.stream.Blocks[i].Failed = false
	}
	return summary(read.stream.Answer)
}

func TestAnswersGoThereAndBack(t *testing.T) {
	const withUsage = `"stream_options":{"include_usage":true}`
	eachPair(t, func(t *testing.T, caller, provider Endpoint) {
		for seed := range seeds {
			g := newGenerator(seed)
			original := g.answer()
			stream := g.stream(provider, original)
			whole, err := Assemble(provider, []byte(stream))
			for _, hop := range [][2]Endpoint{{provider, caller}, {caller, provider}} {
				x := prepare(t, only(hop[0]), hop[1], request(hop[1], withUsage), true)
				events, _, streamErr := push(&x, stream)
				checkOrder(t, hop[1], events)
				assembled, assembleErr := Assemble(hop[1], events)
				if err == nil {
					whole, _, err = x.Answer(whole)
				}
				if err != nil || streamErr != nil || assembleErr != nil {
					t.Fatalf("seed %d: %v, %v, %v", seed, err, streamErr, assembleErr)
				}
				for _, answer := range [][]byte{whole, assembled} {
					if got, want := readWhole(t, hop[1], answer), summary(original); got != want {
						t.Fatalf("seed %d: got\n%s\nwant\n%s\nin %s", seed, got, want, answer)
					}
				}
				stream = string(events)
			}
		}
	})
}
