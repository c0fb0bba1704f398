package provider

import (
	"strings"

	"github.com/sluice-llm/sluice/internal/provider/wire/messages"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// claudeEdit is how a Messages body differs in a cloud.
type claudeEdit struct {
	// model, stream and billingLine say what to leave out.
	model, stream, billingLine bool
	// version and betas are headers that become fields.
	version string
	betas   []string
}

// apply copies the body once. The values that it keeps are not decoded.
func (e *claudeEdit) apply(body []byte) []byte {
	const roomToGrow = 512
	w := rawjson.Writer{Bytes: make([]byte, 0, len(body)+roomToGrow)}
	w.Object("")
	version, betas := e.version, e.betas
	for name, value := range rawjson.Of(body).Fields {
		switch {
		case name == "model" && e.model, name == "stream" && e.stream:
		case name == "anthropic_beta" && len(betas) > 0:
			for _, beta := range value.Items() {
				betas = addBetas(betas, beta.Str())
			}
		case name == "system" && e.billingLine:
			writeWithoutBillingLine(&w, value)
		default:
			w.Field(name).Raw("", value)
		}
		if name == "anthropic_version" {
			version = ""
		}
	}
	w.TextIf("anthropic_version", rawjson.Escape(version))
	if len(betas) > 0 {
		w.List("anthropic_beta")
		for _, beta := range betas {
			w.String("", beta)
		}
	}
	return w.Finish()
}

// hasBillingLine reports whether the system prompt starts with Claude Code's note to Anthropic, which Bedrock has refused.
func hasBillingLine(body []byte) bool {
	for _, first := range rawjson.Of(body).Get("system").Items() {
		text := string(first.Get("text").Text())
		return strings.HasPrefix(text, messages.BillingLine) && !strings.Contains(strings.TrimSuffix(text, `\n`), `\n`)
	}
	return false
}

func writeWithoutBillingLine(w *rawjson.Writer, system rawjson.Value) {
	opened := false
	for i, block := range system.Items() {
		if i == 1 {
			w.List("system")
			opened = true
		}
		if opened {
			w.Raw("", block)
		}
	}
	if opened {
		w.End()
	}
}
