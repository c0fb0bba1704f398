package litellm

import (
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"

	"github.com/sluice-llm/sluice/internal/config"
)

var (
	fieldPath = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)
	// secretField matches a field's name, and secretText the text of any field.
	secretField = regexp.MustCompile(`(?i)key|secret|passw|token|auth|credential|cookie|signature|[:=]`)
	secretText  = regexp.MustCompile(`(?i)^(os\.environ/|sk-|bearer |basic )|://\S*[@?]`)
)

// isReserved reports whether a target may neither set nor drop that field.
func isReserved(field string) bool {
	return strings.EqualFold(field, "model") || strings.EqualFold(field, "stream")
}

// fieldsToDrop returns the paths as a target's drop takes them. There a path leads through every list.
func fieldsToDrop(items []setting) (paths []string) {
	for _, item := range items {
		path := strings.ReplaceAll(item.text(), "[*]", "")
		if fieldPath.MatchString(path) && !isReserved(path) {
			paths = append(paths, path)
		} else {
			item.remark("is left out, since a target cannot drop it")
		}
	}
	return paths
}

func withoutReserved(fields []setting) (rest []setting) {
	for _, field := range fields {
		if isReserved(field.Key) {
			field.remark("is left out, since a target cannot set it")
		} else {
			rest = append(rest, field)
		}
	}
	return rest
}

// fieldsToSet returns the fields as a target's set takes them, without any that may hold a secret.
func fieldsToSet(fields []setting) (set yaml.MapSlice) {
	for _, field := range fields {
		if mayHoldSecret(field.Node, secretField.MatchString(field.Key)) {
			field.remark("is left out, since it may be a secret; add it to the target's set by hand")
		} else {
			set = append(set, yaml.MapItem{Key: field.Key, Value: valueToSet(field)})
		}
	}
	return set
}

// mayHoldSecret judges a field's value. Numbers are safe even under a name like max_tokens. A mapping under a harmless name
// passes, since its fields are judged one by one.
func mayHoldSecret(value *config.Node, secretName bool) bool {
	switch value.Kind {
	case config.Text:
		return secretName || secretText.MatchString(value.Text)
	case config.Literal:
		return secretName && len(value.Text) > len("10000000") // longer than any count of tokens
	case config.List:
		return slices.ContainsFunc(value.Children, func(item *config.Node) bool { return mayHoldSecret(item, secretName) })
	default:
		return secretName
	}
}

func valueToSet(s setting) any {
	switch s.Kind {
	case config.Mapping:
		return fieldsToSet(s.fields())
	case config.List:
		values := []any{}
		for _, item := range s.items() {
			values = append(values, valueToSet(item))
		}
		return values
	case config.Literal:
		if strings.ContainsAny(s.Text, "0123456789.") {
			return decimal(s.Text)
		}
		return s.isTrue()
	case config.Text:
		return literal(s.Text)
	}
	return nil
}
