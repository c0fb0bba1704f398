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
}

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
	if used := step.Usage; used != nil && used.CostUSD != nil && *used.CostUSD > 0 {
		next.charge(Charge{step.Provider, step.Model, used.Tier, *used.CostUSD, used.SavedUSD})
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
	s.Charges = slices.Clone(s.Charges)
	for i := range s.Charges {
		sum := &s.Charges[i]
		if sum.Provider == c.Provider && sum.Model == c.Model && sum.Tier == c.Tier {
			sum.CostUSD, sum.SavedUSD = sum.CostUSD+c.CostUSD, sum.SavedUSD+c.SavedUSD
			return
		}
	}
	s.Charges = append(s.Charges, c)
}

// Refunded returns the steps with less charged by one endpoint. It is for a job whose ending books an earlier call.
func (s *Steps) Refunded(provider, model string, usd *float64) *Steps {
	if s == nil || usd == nil {
		return s
	}
	next, left := *s, *usd
	next.Charges = nil
	for _, c := range s.Charges {
		if c.Provider == provider && c.Model == model {
			refund := min(left, c.CostUSD)
			c.CostUSD, left = c.CostUSD-refund, left-refund
		}
		if c.CostUSD > 0 {
			next.Charges = append(next.Charges, c)
		}
	}
	return &next
}

// Total adds the charges to the cost of a job's last call. It is nil if nothing has a price.
func (s *Steps) Total(last *float64) *float64 {
	if s == nil || len(s.Charges) == 0 {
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
