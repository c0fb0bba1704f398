package persistence

import (
	"math"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice-llm/sluice/subjects"
)

const (
	// maxLabelBytes keeps seven labels and a tier within the 2,704 bytes of a PostgreSQL index entry.
	maxLabelBytes = 256
	// A provider may report any number. These bounds on one job keep sums from overflowing.
	maxCount   = 1 << 32
	maxCostUSD = 100_000

	nanoPerUSD = 1e9

	standardTier = "standard"
)

// The ledger's times lie in [firstInstant, lastInstant), which Unix nanoseconds can hold.
var (
	firstInstant = time.Unix(0, 0)
	lastInstant  = time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC)
)

// jobRow is one job in the ledger.
type jobRow struct {
	bun.BaseModel `bun:"usage_jobs"`

	JobID string
	At    int64
	labels
	ErrorCode string
	amounts
	Tier, Pool string
	TookMS     int64 `bun:"took_ms"`
	Steps      string

	charges []chargeRow
	// late is set if the event is only a charge, and so the row itself is not stored.
	late bool
}

func (r *jobRow) sum() sumRow {
	return sumRow{At: r.At, labels: r.labels, Tier: r.Tier, Requests: 1, amounts: r.amounts}
}

// labels are what a report can group by, apart from time and tier.
type labels struct {
	Tenant, Feature, Endpoint, Provider, Model, Priority, Status string
}

var labelColumns = []string{"tenant", "feature", "endpoint", "provider", "model", "priority", "status"}

// amounts are what a report adds up, apart from the number of requests.
type amounts struct {
	Attempts          int64
	InputTokens       int64
	OutputTokens      int64
	CacheReadTokens   int64
	CacheWriteTokens  int64
	RequestChars      int64
	ResponseChars     int64
	CostNanoUSD       int64 `bun:"cost_nano_usd"`
	UnpricedRequests  int64
	EstimatedRequests int64
	SavedNanoUSD      int64 `bun:"saved_nano_usd"`
}

var amountColumns = []string{
	"attempts", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens",
	"request_chars", "response_chars", "cost_nano_usd", "unpriced_requests", "estimated_requests", "saved_nano_usd",
}

func (a *amounts) add(b amounts) {
	a.Attempts += b.Attempts
	a.InputTokens += b.InputTokens
	a.OutputTokens += b.OutputTokens
	a.CacheReadTokens += b.CacheReadTokens
	a.CacheWriteTokens += b.CacheWriteTokens
	a.RequestChars += b.RequestChars
	a.ResponseChars += b.ResponseChars
	a.CostNanoUSD += b.CostNanoUSD
	a.UnpricedRequests += b.UnpricedRequests
	a.EstimatedRequests += b.EstimatedRequests
	a.SavedNanoUSD += b.SavedNanoUSD
}

// newJobRow turns any event into a row that both databases accept. If the event's time is missing or out of range,
// the row gets the time at which it was booked.
func newJobRow(e subjects.UsageEvent, booked time.Time) jobRow {
	if e.At.Before(firstInstant) || !e.At.Before(lastInstant) {
		e.At = booked
	}
	row := jobRow{
		JobID:     storable(e.JobID),
		At:        e.At.UnixNano(),
		ErrorCode: storable(e.ErrorCode),
		Tier:      tierName(e.Tier),
		Pool:      storable(e.Pool),
		TookMS:    min(max(e.TookMS, 0), e.At.UnixMilli()),
		Steps:     encodeSteps(e.Steps),
		late:      e.Late != nil,
		labels: labels{
			Tenant:   storable(e.Tenant),
			Feature:  storable(e.Feature),
			Endpoint: storable(e.Endpoint),
			Provider: storable(e.Provider),
			Model:    storable(e.Model),
			Priority: storable(e.Priority),
			Status:   storable(e.Status),
		},
		amounts: amounts{
			Attempts:         clampCount(int64(e.Attempts)),
			InputTokens:      clampCount(e.InputTokens),
			OutputTokens:     clampCount(e.OutputTokens),
			CacheReadTokens:  clampCount(e.CacheReadTokens),
			CacheWriteTokens: clampCount(e.CacheWriteTokens),
			RequestChars:     clampCount(e.RequestChars),
			ResponseChars:    clampCount(e.ResponseChars),
			SavedNanoUSD:     toNano(e.SavedUSD),
		},
	}
	if e.CostUSD != nil {
		row.CostNanoUSD = toNano(*e.CostUSD)
	} else if row.InputTokens+row.OutputTokens > 0 {
		row.UnpricedRequests = 1
	}
	if e.Estimated {
		row.EstimatedRequests = 1
	}
	row.charges = chargesOf(&e, &row)
	return row
}

// tierName gives one name to the tier that providers call by several.
func tierName(tier string) string {
	if tier == "" || tier == "default" || tier == "auto" {
		return standardTier
	}
	return storable(tier)
}

func toNano(usd float64) int64 { return int64(math.Round(min(max(usd, 0), maxCostUSD) * nanoPerUSD)) }

func toUSD(nano int64) float64 { return float64(nano) / nanoPerUSD }

func clampCount(count int64) int64 { return min(max(count, 0), maxCount) }

// storable replaces the bytes that PostgreSQL refuses in text, and truncates to fit its indexes.
func storable(text string) string {
	text = strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
	if len(text) > maxLabelBytes {
		return strings.ToValidUTF8(text[:maxLabelBytes], "")
	}
	return text
}
