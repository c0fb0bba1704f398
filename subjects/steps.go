package subjects

import (
	"slices"
	"strings"
)

const (
	// maxSteps bounds a job's steps. Past it, those in the middle are only counted.
	maxSteps = 20
	// maxStepText bounds each text of a step that a caller or a provider can make long.
	maxStepText = 512
)

// Step is one call to a provider, or one target that a job passed over. It holds no prompt, no answer and no text of a
// provider's error.
type Step struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
	// Skipped says why the target was not called.
	Skipped string `json:"skipped,omitempty"`
	// StatusCode is zero if no reply came. RequestID is the provider's own.
	StatusCode int    `json:"status_code,omitempty"`
	RequestID  string `json:"request_id,omitempty"`
	// ErrorCode is one of Sluice's own codes.
	ErrorCode string `json:"error_code,omitempty"`
	// StartMS counts from the job's admission. WaitMS is how long the job had been ready for this step by then.
	StartMS    int64 `json:"start_ms,omitempty"`
	WaitMS     int64 `json:"wait_ms,omitempty"`
	DurationMS int64 `json:"duration_ms,omitempty"`
	// Dropped names the request's fields that were left out, with commas between them.
	Dropped string `json:"dropped,omitempty"`
	// Usage is set on a call that the provider bills, and that the job did not end with.
	Usage *Consumption `json:"usage,omitempty"`
}

// Steps is what has happened to a job so far. Nil is none. It is never changed, so copies of a job can share it, and it
// is held by pointer, so that the structs that hold it can be compared.
type Steps struct {
	List    []Step `json:"list"`
	Omitted int    `json:"omitted,omitempty"`
	// Charges add up the costs of the steps that have a Usage, the omitted ones too.
	Charges []Charge `json:"charges,omitempty"`
}

// Charge is what one endpoint bills for a job's earlier calls.
type Charge struct {
	Provider string  `json:"provider"`
	Model    string  `json:"model"`
	Tier     string  `json:"tier,omitempty"`
	CostUSD  float64 `json:"cost_usd"`
	SavedUSD float64 `json:"saved_usd,omitempty"`
	// Tokens are input and output together. Only budgets count them.
	Tokens int64 `json:"tokens,omitempty"`
}

// chargeFor returns what a call's usage adds to its endpoint's charge.
func chargeFor(provider, model string, used Consumption) Charge {
	c := Charge{Provider: provider, Model: model, Tier: used.Tier, SavedUSD: used.SavedUSD, Tokens: used.InputTokens + used.OutputTokens}
	if used.CostUSD != nil {
		c.CostUSD = *used.CostUSD
	}
	return c
}

func (c Charge) isEmpty() bool { return c.CostUSD <= 0 && c.Tokens <= 0 }

// With returns the steps with one more.
func (s *Steps) With(step Step) *Steps {
	var next Steps
	if s != nil {
		next = *s
	}
	step.Skipped, step.RequestID = clip(step.Skipped), clip(step.RequestID)
	if len(step.Dropped) > maxStepText {
		step.Dropped = step.Dropped[:max(0, strings.LastIndexByte(step.Dropped[:maxStepText], ','))]
	}
	next.List = append(slices.Clip(next.List), step)
	if len(next.List) > maxSteps {
		next.List, next.Omitted = slices.Delete(next.List, maxSteps/2, maxSteps/2+1), next.Omitted+1
	}
	if step.Usage != nil {
		next.charge(chargeFor(step.Provider, step.Model, *step.Usage))
	}
	return &next
}

func clip(text string) string {
	if len(text) <= maxStepText {
		return text
	}
	return strings.ToValidUTF8(text[:maxStepText], "")
}

func (s *Steps) charge(c Charge) {
	if c.isEmpty() {
		return
	}
	s.Charges = slices.Clone(s.Charges)
	for i := range s.Charges {
		sum := &s.Charges[i]
		if sum.Provider == c.Provider && sum.Model == c.Model && sum.Tier == c.Tier {
			sum.CostUSD, sum.SavedUSD, sum.Tokens = sum.CostUSD+c.CostUSD, sum.SavedUSD+c.SavedUSD, sum.Tokens+c.Tokens
			return
		}
	}
	s.Charges = append(s.Charges, c)
}

// Refunded returns the steps with less charged by one endpoint. It is for a job whose ending books an earlier call.
func (s *Steps) Refunded(provider, model string, used Consumption) *Steps {
	if s == nil {
		return nil
	}
	next, left := *s, chargeFor(provider, model, used)
	next.Charges = nil
	for _, c := range s.Charges {
		if c.Provider == provider && c.Model == model {
			usd, tokens := min(left.CostUSD, c.CostUSD), min(left.Tokens, c.Tokens)
			c.CostUSD, left.CostUSD = c.CostUSD-usd, left.CostUSD-usd
			c.Tokens, left.Tokens = c.Tokens-tokens, left.Tokens-tokens
		}
		if !c.isEmpty() {
			next.Charges = append(next.Charges, c)
		}
	}
	return &next
}

// Total adds the charges to the cost of a job's last call. It is nil if nothing has a price.
func (s *Steps) Total(last *float64) *float64 {
	if s == nil || !slices.ContainsFunc(s.Charges, func(c Charge) bool { return c.CostUSD > 0 }) {
		return last
	}
	var total float64
	if last != nil {
		total = *last
	}
	for _, c := range s.Charges {
		total += c.CostUSD
	}
	return &total
}

// EndMS is when the last step ended, counted from the job's admission.
func (s *Steps) EndMS() int64 {
	if s == nil || len(s.List) == 0 {
		return 0
	}
	last := s.List[len(s.List)-1]
	return last.StartMS + last.DurationMS
}
