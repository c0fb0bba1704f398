package wire

import "github.com/sluice-llm/sluice/internal/provider/wire/rawjson"

const (
	bytesPerToken = 4
	// tokensPerMessage is what a chat template spends on a turn's role and delimiters.
	tokensPerMessage = 3
	// Providers charge for an attachment by pixels, pages or seconds, never by its encoded length.
	tokensPerImage = 1000
	tokensPerFile  = 3000
	// maxContentDepth covers a document's blocks within a tool's result. Each level reads its bytes
	// again, so anything deeper is charged by length.
	maxContentDepth = 8
)

// estimateTokens is the usual number of tokens in so many bytes of text, rounded up.
func estimateTokens(bytes int64) int64 { return (bytes + bytesPerToken - 1) / bytesPerToken }

// estimate adds up a prompt or an answer in any of the APIs.
type estimate struct{ bytes, tokens int }

func (e *estimate) total() int { return e.tokens + int(estimateTokens(int64(e.bytes))) }

func (e *estimate) addContent(value rawjson.Value, depth int) {
	_, isNumber := value.Number()
	switch {
	case value.IsString():
		e.bytes += value.Text().Len()
	case isNumber:
		e.tokens++
	case !value.IsList() && !value.IsObject():
	case depth >= maxContentDepth:
		e.bytes += len(value)
	case value.IsList():
		for _, item := range value.Items() {
			e.addContent(item, depth+1)
		}
	default:
		e.addObject(value, depth)
	}
}

func (e *estimate) addObject(object rawjson.Value, depth int) {
	var (
		inner  estimate
		kind   string
		isTurn bool
	)
	for name, value := range object.Fields {
		switch name {
		case "type":
			kind = value.Str()
		case "role":
			inner.tokens += tokensPerMessage
			isTurn = true
		case "input":
			inner.bytes += len(value)
		case "id", "tool_call_id", "tool_use_id", "call_id", "cache_control", "signature", "encrypted_content",
			"index", "finish_reason", "logprobs", "content_filter_results":
		default:
			inner.addContent(value, depth+1)
		}
	}
	if isTurn { // a provider reads its content, whatever type it claims
		kind = ""
	}
	switch kind {
	case "image", "image_url", "input_image", "computer_screenshot", "image_generation_call":
		inner = estimate{tokens: tokensPerImage}
	case "file", "input_file", "input_audio", "audio_url", "video_url":
		inner = estimate{tokens: tokensPerFile}
	case "document":
		if source := object.Get("source", "type").Str(); source != "text" && source != "content" {
			inner = estimate{tokens: tokensPerFile}
		}
	}
	e.bytes += inner.bytes
	e.tokens += inner.tokens
}
