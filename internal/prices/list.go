package prices

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxEntry bounds one entry, and so the memory that reading takes. A list may have any number of them.
	maxEntry = 1 << 20
	// maxNumber is above any price or count, and keeps sums finite.
	maxNumber = 1e12
)

var (
	errNotObject = errors.New("it is not a JSON object with an entry for each model")
	errNoPrices  = errors.New("no entry has an input_cost_per_token")
	errLongEntry = fmt.Errorf("an entry is longer than %d MiB", maxEntry>>20)
)

// List is a price list, by the names of its entries.
type List map[string]Model

// Find returns the first of those entries that has a price, or else the first that exists.
func (l List) Find(names ...string) (found Model) {
	for _, name := range names {
		if m := l[name]; m.Priced() {
			return m
		} else if found.ListedAs == "" {
			found = m
		}
	}
	return found
}

// Parse reads a list in the format of LiteLLM's model_prices_and_context_window.json. It passes over the entries and
// fields that it cannot use, since new ones appear often. Its errors never quote the text.
func Parse(text io.Reader) (List, error) {
	limited := &io.LimitedReader{R: transform.NewReader(text, unicode.BOMOverride(transform.Nop)), N: maxEntry}
	decoder := json.NewDecoder(limited)
	if first, err := decoder.Token(); err != nil && !isSyntaxError(err) {
		return nil, err
	} else if first != json.Delim('{') {
		return nil, errNotObject
	}
	list, priced := List{}, false
	for {
		limited.N = maxEntry
		token, err := decoder.Token()
		name, isName := token.(string)
		var entry json.RawMessage
		if isName {
			err = decoder.Decode(&entry)
		}
		switch {
		case err != nil && limited.N == 0:
			return nil, errLongEntry
		case isSyntaxError(err):
			return nil, fmt.Errorf("it is cut off or not valid JSON after byte %d", decoder.InputOffset())
		case err != nil:
			return nil, err
		case !isName && !priced:
			return nil, errNoPrices
		case !isName:
			return list, nil
		}
		if m := readEntry(name, gjson.ParseBytes(entry)); name != "sample_spec" && (m.Priced() || m.MaxOutput > 0) {
			list[name], priced = m, priced || m.Priced()
		}
	}
}

func isSyntaxError(err error) bool {
	_, isSyntax := errors.AsType[*json.SyntaxError](err)
	return isSyntax || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func readEntry(name string, entry gjson.Result) Model {
	m := Model{ListedAs: name}
	var mode string
	var maxTokens float64
	entry.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "mode":
			mode = value.Str
		case "max_output_tokens":
			m.MaxOutput = int64(numberOrZero(value))
		case "max_tokens":
			maxTokens = numberOrZero(value)
		case "search_context_cost_per_query":
			m.SearchUSD = numberOrZero(value.Get("search_context_size_medium"))
		case "web_search_billing_unit":
			m.searchOnce = value.Str == "per_prompt"
		case "provider_specific_entry":
			m.fastFactor, m.usFactor = numberOrZero(value.Get("fast")), numberOrZero(value.Get("us"))
		case "tiered_pricing":
			for _, step := range value.Array() {
				step.ForEach(func(field, usd gjson.Result) bool {
					m.rates.add(field.Str, usd, int64(numberOrZero(step.Get("range.0"))))
					return true
				})
			}
		default:
			m.rates.add(key.Str, value, 0)
		}
		return true
	})
	if m.MaxOutput == 0 { // the older field may be the whole window, which bounds an answer too
		m.MaxOutput = int64(maxTokens)
	}
	_, hasInput := m.rates.stated(input, band{})
	_, hasOutput := m.rates.stated(output, band{})
	if !hasInput || !hasOutput && (mode == "chat" || mode == "responses" || mode == "completion") {
		m.rates = nil // a rate that is left out is not known, which is not free
	}
	return m
}

var (
	// rateField is a kind's field, then a threshold in thousands of tokens, then a tier.
	rateField = regexp.MustCompile(`^(.+?)(?:_above_(\d{1,6})k_tokens)?(?:_(batches|flex|priority|ultrafast|balanced))?$`)

	kindOfField = map[string]kind{
		"input_cost_per_token":                       input,
		"output_cost_per_token":                      output,
		"cache_read_input_token_cost":                cacheRead,
		"input_cost_per_token_cache_hit":             cacheRead,
		"cache_creation_input_token_cost":            cacheWrite,
		"cache_creation_input_token_cost_above_1hr":  cacheWrite1h,
		"cache_creation_input_token_cost_above_12hr": cacheWrite12h,
		"input_cost_per_audio_token":                 audioInput,
		"output_cost_per_reasoning_token":            reasoning,
		"output_cost_per_audio_token":                audioOutput,
	}
)

// add takes a field of an entry if it is a rate. above is its threshold, unless its name has one.
func (r *rates) add(field string, value gjson.Result, above int64) {
	perToken, valid := number(value)
	if !valid || !strings.Contains(field, "_cost") {
		return
	}
	parts := rateField.FindStringSubmatch(field)
	if parts == nil {
		return
	}
	k, known := kindOfField[parts[1]]
	if !known {
		return
	}
	if thousands, err := strconv.ParseInt(parts[2], 10, 64); err == nil {
		above = thousands * 1000
	}
	// The rounding only undoes that of the multiplication.
	usd := math.Round(perToken*1e18) / 1e12
	*r = append(*r, rate{k, band{TierNamed(strings.TrimSuffix(parts[3], "es")), above}, usd})
}

func number(value gjson.Result) (float64, bool) {
	return value.Num, value.Type == gjson.Number && value.Num >= 0 && value.Num < maxNumber
}

func numberOrZero(value gjson.Result) float64 {
	if n, valid := number(value); valid {
		return n
	}
	return 0
}
