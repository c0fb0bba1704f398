package budget

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// A prompt is estimated at four bytes a token. Code, digits and many scripts take more tokens than that, and a
	// chat template adds some of its own.
	inputMargin    = 2
	templateTokens = 16
	bytesPerToken  = 4
	// maxCount keeps the product of answers and tokens from overflowing.
	maxCount = 1 << 24
)

// capFields has the fields that cap an answer's length on each route. On other routes, only the model's max_output does.
var capFields = map[string][]string{
	string(wire.Chat):        {"max_tokens", "max_completion_tokens"},
	string(wire.Completions): {"max_tokens"},
	string(wire.Responses):   {"max_output_tokens"},
	string(wire.Messages):    {"max_tokens"},
}

// choiceFields ask for several answers to each prompt.
var choiceFields = []string{"n", "best_of"}

// CeilingOf reads a valid request. Only a cap that its route knows counts, since a provider may ignore any other.
func CeilingOf(endpoint string, body []byte) *subjects.Ceiling {
	ceiling, choices, prompts, unlimited := &subjects.Ceiling{}, 1, 1, false
	rawjson.View(body).ForEach(func(key, value gjson.Result) bool {
		name := strings.ToLower(key.Str)
		isCap, isChoices := slices.Contains(capFields[endpoint], name), slices.Contains(choiceFields, name)
		switch {
		case value.Type == gjson.Null || name == "model":
		case (isCap || isChoices) && (value.Type != gjson.Number || name != key.Str):
			ceiling.Unclear = strings.Clone(name) // some servers read "5" as 5, and some ignore case
		case isCap:
			// To some servers -1 is no cap, and they disagree on which of two caps counts.
			ceiling.MaxTokens, unlimited = max(ceiling.MaxTokens, count(value)), unlimited || count(value) == 0
		case isChoices:
			choices = max(choices, count(value))
		case key.Str == "prompt" && value.IsArray() && value.Get("0").Type != gjson.Number: // numbers are one prompt's tokens
			prompts = max(prompts, count(value.Get("#")))
		case !wire.InEstimate(key.Str):
			ceiling.Premium = ceiling.Premium || asksForPremium(name, value)
			if value.Type == gjson.String || value.Type == gjson.JSON {
				ceiling.OtherBytes += len(value.Raw)
			}
		}
		return true
	})
	if unlimited {
		ceiling.MaxTokens = 0
	}
	ceiling.Answers = int(min(int64(choices)*int64(prompts), maxCount))
	return ceiling
}

func count(value gjson.Result) int { return int(min(max(value.Num, 0), maxCount)) }

func asksForPremium(name string, value gjson.Result) bool {
	usual := []string{"", "auto", "default", "standard", "standard_only", "flex"}
	return (name == "service_tier" || name == "speed") && !slices.Contains(usual, value.Str)
}

// Estimate is the most that a job's call to its current target should cost, as far as the budget needs to know. It
// returns a refusal if nothing bounds that.
func Estimate(cfg *config.Config, b config.Budget, job *subjects.Job) (subjects.Outlay, *api.Refusal) {
	target := job.Current()
	model, ceiling := cfg.PriceOf(target.Provider, target.Model), ceilingAtTarget(job)
	inDollars := b.DailyUSD > 0 || b.MonthlyUSD > 0
	if inDollars && !model.Priced() {
		return subjects.Outlay{}, api.UnpricedModel.Refuse(
			"the tenant has a hard budget in dollars, and the model %.100q has no price; its operator can give it one", target.Model).About("model")
	}
	if field := ceiling.Unclear; field != "" {
		return subjects.Outlay{}, api.InvalidRequest.Refuse(
			"the tenant has a hard budget, so %s must be a number, with its name in lower case", field).About(field)
	}
	input, output := inputMargin*int64(job.InputTokens+ceiling.OtherBytes/bytesPerToken)+templateTokens, int64(0)
	if job.Endpoint != string(wire.Embeddings) {
		output = int64(ceiling.MaxTokens)
		if output == 0 {
			output = min(model.MaxOutput, maxCount)
		}
		if output == 0 {
			return subjects.Outlay{}, uncapped(job.Endpoint, target.Model)
		}
		output *= int64(ceiling.Answers)
	}
	if ceiling.Premium {
		return outlayOf(model.LargestPremium(input, output), input+output), nil
	}
	return outlayOf(model.Largest(input, output), input+output), nil
}

func uncapped(endpoint, model string) *api.Refusal {
	fields := capFields[endpoint]
	if fields == nil {
		return api.InvalidRequest.Refuse("the tenant has a hard budget, so on this route the model %.100q needs a max_output in the configuration", model)
	}
	return api.InvalidRequest.Refuse("the tenant has a hard budget, so the request needs %s, or the model %.100q needs a max_output in the configuration",
		fields[0], model).About(fields[0])
}

// ceilingAtTarget is the job's ceiling once its target has dropped and set fields.
func ceilingAtTarget(job *subjects.Job) subjects.Ceiling {
	// A job has none if it was admitted before its tenant's budget became hard.
	ceiling := subjects.Ceiling{Answers: 1, MaxTokens: job.MaxOutputTokens, Premium: true}
	if job.Ceiling != nil {
		ceiling = *job.Ceiling
	} else if job.Body != nil {
		ceiling = *CeilingOf(job.Endpoint, job.Body)
	}
	target := job.Listed()
	if slices.ContainsFunc(capFields[job.Endpoint], target.Drop.Has) {
		ceiling.MaxTokens = 0
	}
	gjson.Parse(target.Set).ForEach(func(key, value gjson.Result) bool {
		switch key.Str { // it is set after translation, so it may be any dialect's
		case "max_tokens", "max_completion_tokens", "max_output_tokens":
			ceiling.MaxTokens = max(ceiling.MaxTokens, count(value))
		case "n", "best_of":
			ceiling.Answers = int(min(int64(ceiling.Answers)*int64(max(count(value), 1)), maxCount))
		default:
			ceiling.Premium = ceiling.Premium || asksForPremium(key.Str, value)
		}
		return true
	})
	return ceiling
}
