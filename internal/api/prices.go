package api

import "time"

// PriceList is the state of one process's price list.
type PriceList struct {
	// Location is the price_list setting, without a URL's user and query.
	Location string `json:"location"`
	// Models counts the entries of the list in force, which was read at ReadAt.
	Models int       `json:"models"`
	ReadAt time.Time `json:"read_at,omitzero"`
	// Error says why the last read, at FailedAt, changed nothing. A good read clears both.
	Error    string    `json:"error,omitempty"`
	FailedAt time.Time `json:"failed_at,omitzero"`
}

// Prices is the answer of GET /v1/prices.
type Prices struct {
	// List is that of the process which answered.
	List PriceList    `json:"price_list,omitzero"`
	Data []ModelPrice `json:"data"`
	// Notes say what Data cannot list, and what needs an operator.
	Notes []string `json:"notes,omitempty"`
}

// The places that a model's price can come from.
const (
	PriceFromConfig = "config"
	PriceFromList   = "price_list"
	NoPrice         = "none"
)

// ModelPrice is what one model costs at one provider.
type ModelPrice struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
	Source   string `json:"source"`
	// ListedAs is its entry in the price list, if it has one.
	ListedAs string `json:"listed_as,omitempty"`
	// Rates are the standard ones, and then those of each tier and prompt length that has its own.
	Rates []Rates `json:"rates,omitempty"`
	// WebSearch is in US dollars per thousand searches.
	WebSearch float64 `json:"web_search,omitempty"`
	MaxOutput int64   `json:"max_output,omitempty"`
}

// Rates are in US dollars per million tokens, for the calls on Tier with more than Above input tokens.
type Rates struct {
	Tier         string  `json:"tier,omitempty"`
	Above        int64   `json:"above,omitempty"`
	Input        float64 `json:"input"`
	Output       float64 `json:"output"`
	CacheRead    float64 `json:"cache_read"`
	CacheWrite   float64 `json:"cache_write"`
	CacheWrite1h float64 `json:"cache_write_1h"`
}
