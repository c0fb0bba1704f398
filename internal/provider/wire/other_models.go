package wire

import (
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// OtherModels returns the models that a request names beside its own, and that a provider may run: OpenRouter's
// models, Anthropic's fallbacks, a tool's model, and one in the query. The body must be one that Inspect has accepted.
func OtherModels(query string, body []byte) (names []string) {
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		pair, _ = url.QueryUnescape(pair) // a pair that fails is not passed on
		if name, value, _ := strings.Cut(pair, "="); strings.EqualFold(name, "model") {
			names = append(names, value)
		}
	}
	takeModel := func(key, value gjson.Result) bool {
		if strings.EqualFold(key.Str, "model") && value.Type == gjson.String {
			names = append(names, strings.Clone(value.Str))
		}
		return true
	}
	rawjson.View(body).ForEach(func(key, list gjson.Result) bool {
		ofModels := strings.EqualFold(key.Str, "models") || strings.EqualFold(key.Str, "fallbacks")
		if !ofModels && !strings.EqualFold(key.Str, "tools") {
			return true
		}
		list.ForEach(func(_, item gjson.Result) bool {
			if ofModels && item.Type == gjson.String {
				names = append(names, strings.Clone(item.Str))
			} else {
				item.ForEach(takeModel)
			}
			return true
		})
		return true
	})
	return names
}
