package middle

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// MarkPrefix starts a mark: what Sluice puts into one of the caller's opaque fields, to get it back on the next turn.
// The rest is JSON in base64, so a mark is also a valid call id. A caller can forge one, so writers take from it only
// what the caller could send them anyway.
const MarkPrefix = "SLUICE1_"

// maxChatID is the longest call id that OpenAI's chat takes.
const maxChatID = 40

// Origin is where reasoning comes from. What is signed or encrypted holds only at its Account. Plain text holds at
// any account of its Host.
type Origin struct{ Account, Host string }

// NewOrigin returns the origin for a provider's name and host, which does not show them to callers.
func NewOrigin(name, host string) Origin {
	const digits = 8
	return Origin{string(digest(rawjson.Escape("account "+name), digits)), string(digest(rawjson.Escape("server "+host), digits))}
}

// Seal is reasoning as its provider wants it back.
type Seal struct {
	Dialect Dialect
	// Source is the Account or the Host of its Origin.
	Source string
	// Data is an object that only its dialect's reader and writer know.
	Data rawjson.Value
}

// mark returns the mark for seals and, if it has one, a call's id.
func mark(id rawjson.Text, issuer string, seals []*Seal) rawjson.Text {
	w := new(rawjson.Writer).Object("")
	if id != "" {
		w.Text("id", id).String("by", issuer)
	}
	w.List("seals")
	for _, seal := range seals {
		w.Object("").String("in", string(seal.Dialect)).String("by", seal.Source).Raw("data", seal.Data).End()
	}
	return rawjson.Text(MarkPrefix + base64.RawURLEncoding.EncodeToString(w.Finish()))
}

// isMark reports whether Sluice wrote an opaque field.
func isMark(text rawjson.Text) bool { return strings.HasPrefix(string(text), MarkPrefix) }

// openMark returns a mark's content, or nothing if the text is not a whole mark.
func openMark(text rawjson.Text) rawjson.Value {
	if !isMark(text) {
		return ""
	}
	content, err := base64.RawURLEncoding.DecodeString(string(text[len(MarkPrefix):]))
	if err != nil || !rawjson.IsObject(content) {
		return ""
	}
	return rawjson.Of(content)
}

func (r *Request) sealsIn(content rawjson.Value) (blocks []Block) {
	for seal := range r.Each("seals", content.Get("seals")) {
		blocks = append(blocks, Block{Kind: Reasoning, Seal: &Seal{Dialect(seal.Get("in").Str()), seal.Get("by").Str(), seal.Get("data")}})
	}
	return blocks
}

// ReadReasoning returns the reasoning in an opaque field. Any that Sluice did not mark is another provider's.
func (r *Request) ReadReasoning(opaque rawjson.Text) []Block {
	content := openMark(opaque)
	if content == "" {
		r.DropReasoning()
	}
	r.NeedsNewWorker = true
	return r.sealsIn(content)
}

// ReadID returns a call's id as its provider made it, and the reasoning that came with it.
func (r *Request) ReadID(id rawjson.Text) (rawjson.Text, []Block) {
	content := openMark(id)
	if content == "" {
		return id, nil
	}
	if r.issuers == nil {
		r.issuers = map[rawjson.Text]string{}
	}
	id = content.Get("id").Text().Clone() // a result needs only this of the mark
	r.issuers[id] = strings.Clone(content.Get("by").Str())
	return id, r.sealsIn(content)
}

// AddCall appends a call to a turn's blocks, after the reasoning in its id. Reasoning in the first call's id
// goes to the start of the turn.
func (r *Request) AddCall(blocks []Block, call Block) []Block {
	var reasoning []Block
	call.Kind = Call
	call.ID, reasoning = r.ReadID(call.ID)
	if len(reasoning) > 0 && !hasCall(blocks) {
		return append(append(reasoning, blocks...), call)
	}
	return append(append(blocks, reasoning...), call)
}

// hasCall searches from the end, so that a turn's calls do not each pass over all that came before the first.
func hasCall(blocks []Block) bool {
	for i := range slices.Backward(blocks) {
		if blocks[i].Kind == Call {
			return true
		}
	}
	return false
}

// DropReasoning notes that earlier reasoning is left out, by the caller's word for it.
func (r *Request) DropReasoning() {
	if r.Reply.Dialect == Messages {
		r.Drop("thinking")
	} else {
		r.Drop("reasoning")
	}
}

// KeepOwnReasoning leaves out the reasoning that did not come from the target.
func (r *Request) KeepOwnReasoning(to Dialect, t Target) {
	for i, turn := range r.Turns {
		kept := turn.Blocks[:0]
		for _, block := range turn.Blocks {
			seal := block.Seal
			if seal == nil || !t.NoReasoning && turn.Role == Assistant && seal.Dialect == to && (seal.Source == t.Account || seal.Source == t.Host) {
				kept = append(kept, block)
			} else {
				r.DropReasoning()
			}
		}
		r.Turns[i].Blocks = kept
	}
}
