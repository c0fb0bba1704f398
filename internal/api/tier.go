package api

import "time"

// BatchQueue is one model's jobs on a provider's batch tier that are in no remote batch yet.
type BatchQueue struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
	Waiting  int    `json:"waiting"`
	// Setback says why the last batch was not made, and NextTry when the next may be.
	Setback string    `json:"setback,omitempty"`
	NextTry time.Time `json:"next_try,omitzero"`
}

// RemoteBatch is an open batch at a provider.
type RemoteBatch struct {
	// ID is the provider's. It is empty until that is certain. Tag is Sluice's own, which the batch's metadata carries.
	ID       string `json:"id,omitempty"`
	Tag      string `json:"tag"`
	Provider string `json:"provider"`
	Model    string `json:"model"`
	// State is sending, seeking, open, cancelling, late or clearing. ProviderStatus is the provider's own word.
	State          string `json:"state"`
	ProviderStatus string `json:"provider_status,omitempty"`
	// Done counts the lines that the provider says are finished. InputTokens is an estimate.
	Lines       int       `json:"lines"`
	Done        int       `json:"done"`
	InputTokens int64     `json:"input_tokens"`
	CreatedAt   time.Time `json:"created_at"`
	// Deadline is when it is cancelled.
	Deadline time.Time `json:"deadline,omitzero"`
}
