package middle

import "github.com/sluice-llm/sluice/internal/provider/wire/rawjson"

// Part is a block that is still arriving. A reader may fill in a call's ID and Name until it is Opened.
type Part struct {
	Block
	// Sealer, on Reasoning, makes the seal from the whole text. It may return nil.
	Sealer func(text rawjson.Text) *Seal

	more                          []byte
	hasText, opened, done, closed bool
}

// Opened reports whether the caller has been told of the block.
func (p *Part) Opened() bool { return p.opened }

// Closed reports whether the block takes no more text.
func (p *Part) Closed() bool { return p == nil || p.closed || p.done }

// HasText reports whether any text was added.
func (p *Part) HasText() bool { return p != nil && p.hasText }

func (p *Part) text() rawjson.Text { return p.Text + rawjson.Text(p.more) }

func (p *Part) canClose() bool {
	if p.done || p.Kind != Call && p.Kind != FreeCall {
		return true
	}
	_, whole := rawjson.ObjectIn(p.text().Decode())
	return whole && p.Name != ""
}
