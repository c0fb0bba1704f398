package provider

import (
	"regexp"

	"github.com/sluice-llm/sluice/internal/provider/wire"
)

var (
	// foreignReasoning matches the refusals of reasoning that another account or provider made.
	foreignReasoning = regexp.MustCompile(`(?i)invalid .?(signature|data).? in .?(redacted_)?thinking|bound to a different conversation|` + // Anthropic
		`thinking.{0,80}cannot be modified|thinking\.signature|` +
		`invalid_encrypted_content|encrypted content.{0,200}could not be|` + // OpenAI
		`reasoning_content.{0,40}(unsupported|not supported|not permitted)`) // Groq, Cerebras
	// wantsSignature matches Gemini's refusals of a call whose signature is missing or foreign.
	wantsSignature = regexp.MustCompile(`(?i)thought.signature`)
)

// withoutReasoning returns the target for one more try, if the result is a refusal of the conversation's reasoning.
func withoutReasoning(target wire.Target, result *Result) (_ wire.Target, refused bool) {
	if result.Kind != Rejected || result.Body == nil {
		return target, false
	}
	detail := wire.ReadError(result.Body)
	said := detail.Code + " " + detail.Message[:min(len(detail.Message), maxMatched)]
	target.NoReasoning, target.Unsigned = true, wantsSignature.MatchString(said)
	return target, target.Unsigned || foreignReasoning.MatchString(said)
}
