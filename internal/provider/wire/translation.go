package wire

import (
	"cmp"
	"time"

	"github.com/sluice-llm/sluice/internal/provider/wire/middle"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// translation takes one answer from the provider's dialect to the caller's.
type translation struct {
	stream *middle.Stream
	reader middle.Reader
	out    rawjson.Writer
}

func (x *Exchange) newTranslation(streamed bool) *translation {
	t := &translation{}
	var writer middle.Writer
	if streamed {
		writer = dialects[x.caller].newWriter(&t.out, x.reply)
	}
	t.stream = middle.NewStream(x.reply, x.origin, writer, time.Now().Unix())
	t.reader = dialects[x.Endpoint].newReader(t.stream)
	return t
}

func (x *Exchange) translateWhole(body []byte, usage Usage) ([]byte, error) {
	t := x.newTranslation(false)
	if err := t.reader.Whole(rawjson.Of(body)); err != nil {
		return nil, err
	}
	if _, err := t.end(nil, usage); err != nil {
		return nil, err
	}
	t.out.Bytes = make([]byte, 0, len(body)+1024)
	dialects[x.caller].writeAnswer(&t.out, &t.stream.Answer, x.reply)
	return t.out.Bytes, nil
}

// push appends to dst what one event amounts to. usage is that so far.
func (t *translation) push(dst, data []byte, usage Usage) ([]byte, error) {
	t.out.Bytes, t.stream.Usage = dst, usage.inMiddle()
	err := t.reader.Event(rawjson.Of(data))
	return t.out.Bytes, cmp.Or(t.stream.Err(), err)
}

// end is called only once the provider's answer is complete, so that a cut stream never gets a stop reason.
func (t *translation) end(dst []byte, usage Usage) ([]byte, error) {
	t.out.Bytes = dst
	stop, err := t.reader.Stop()
	if err == nil {
		err = t.stream.End(stop, usage.inMiddle())
	}
	return t.out.Bytes, err
}

func (u Usage) inMiddle() middle.Usage {
	return middle.Usage{Input: u.Input, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Reasoning: u.Reasoning}
}
