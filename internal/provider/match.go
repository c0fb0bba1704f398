package provider

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// maxMatched is how much of an error's message the rules read.
const maxMatched = 4 << 10

// errorReply is a provider's error, with the call that drew it.
type errorReply struct {
	wire.ProviderError
	status int
	cloud  cloud
	call   *Call
}

func newErrorReply(status int, detail wire.ProviderError, from cloud, call *Call) *errorReply {
	detail.Message = detail.Message[:min(len(detail.Message), maxMatched)]
	return &errorReply{detail, status, from, call}
}

// A matcher is a condition in the table of rules.
type matcher func(*errorReply) bool

func anyOf(matchers ...matcher) matcher {
	return func(r *errorReply) bool { return slices.ContainsFunc(matchers, func(m matcher) bool { return m(r) }) }
}

func allOf(matchers ...matcher) matcher {
	return func(r *errorReply) bool { return !slices.ContainsFunc(matchers, func(m matcher) bool { return !m(r) }) }
}

func not(m matcher) matcher { return func(r *errorReply) bool { return !m(r) } }

func status(statuses ...int) matcher {
	return func(r *errorReply) bool { return slices.Contains(statuses, r.status) }
}

func serverError(r *errorReply) bool { return r.status >= http.StatusInternalServerError }

// hasCode matches the fields that name an error. Providers never fill them with a caller's text.
func hasCode(names ...string) matcher {
	return func(r *errorReply) bool {
		return slices.Contains(names, r.Code) || slices.Contains(names, r.Type) || slices.Contains(names, r.Reason)
	}
}

func errorType(names ...string) matcher {
	return func(r *errorReply) bool { return slices.Contains(names, r.ErrorType) }
}

func limitSource(name string) matcher {
	return func(r *errorReply) bool { return r.LimitSource == name }
}

func hasLimitSource(r *errorReply) bool { return r.LimitSource != "" }

func askedForFlex(r *errorReply) bool {
	if r.call.Flex {
		return true
	}
	if r.call.sent != nil {
		return r.call.sent.askedForFlex()
	}
	return wire.Tier(r.call.Body) == wire.FlexTier
}

// says matches the message. A message can quote the caller, so use it only in a rule that narrows the scope which
// the status and the code would give.
func says(pattern string) matcher {
	compiled := regexp.MustCompile(pattern)
	return func(r *errorReply) bool { return compiled.MatchString(r.Message) }
}

// ownWords matches the message, unless the caller could have supplied the words that match. Otherwise a request
// for a model named "Invalid API key" would stop the account.
func ownWords(pattern string) matcher {
	compiled := regexp.MustCompile(pattern)
	return func(r *errorReply) bool {
		phrase := compiled.FindString(r.Message)
		// Anthropic's error for an unknown field starts with the field's name.
		return phrase != "" && !strings.Contains(r.Message, "Extra inputs are not permitted") && !r.call.contains(phrase)
	}
}

var (
	// limitAndRequested reads "Limit 6000, Used 0, Requested 9000".
	limitAndRequested = regexp.MustCompile(`Limit:? (\d+),(?: Used:? \d+,)? Requested:? ~?(\d+)`)
	modelInMessage    = regexp.MustCompile("model(?:: | [`'\"])([^\\s`'\"]+)")
)

func requestedExceedsLimit(r *errorReply) bool {
	found := limitAndRequested.FindStringSubmatch(r.Message)
	if found == nil {
		return false
	}
	limit, _ := strconv.ParseFloat(found[1], 64) // the pattern admits only digits
	requested, _ := strconv.ParseFloat(found[2], 64)
	return requested > limit
}

// namesSecondModel reports whether the error is about another model that the request names, such as a tool's.
func namesSecondModel(r *errorReply) bool {
	found := modelInMessage.FindStringSubmatch(r.Message)
	return found != nil && found[1] != r.call.Model && r.call.contains(found[1])
}

var word = regexp.MustCompile(`[[:alnum:]]+`)

// contains reports whether the caller sent the phrase. It ignores case, punctuation and escapes, which a provider
// may change when it quotes. A body that has been dropped may have had any phrase.
func (c *Call) contains(phrase string) bool {
	pattern, err := regexp.Compile(`(?i)` + strings.Join(word.FindAllString(phrase, -1), `[^[:alnum:]]*`))
	body := c.body()
	if err != nil || body == nil && c.sent != nil {
		return true
	}
	texts := []string{c.Model, c.Query}
	query, _ := url.ParseQuery(c.Query) // it returns the pairs that it could read
	for name, values := range query {
		texts = append(append(texts, name), values...)
	}
	for _, value := range c.Header {
		texts = append(texts, value)
	}
	return slices.ContainsFunc(texts, pattern.MatchString) || hasString(rawjson.View(body), pattern)
}

// hasString reports whether any key or string within the value matches.
func hasString(value gjson.Result, pattern *regexp.Regexp) (found bool) {
	if value.Type != gjson.JSON {
		return pattern.MatchString(value.Str)
	}
	value.ForEach(func(key, member gjson.Result) bool {
		found = pattern.MatchString(key.Str) || hasString(member, pattern)
		return !found
	})
	return found
}
