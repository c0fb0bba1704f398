package api

// StorageState says whether there is room for new work.
type StorageState string

const (
	StorageOK StorageState = "ok"
	// StorageLow means that only the reserve is left, so new work is refused.
	StorageLow StorageState = "low"
	// StorageStuck means that the disk takes no writes, so accepted work waits too.
	StorageStuck StorageState = "stuck"
	// StorageUnguarded means that no limit is known, so nothing is kept free.
	StorageUnguarded StorageState = "unguarded"
)

// Storage is the limit on stored bytes that leaves the least room. Sizes count one replica.
type Storage struct {
	State StorageState `json:"state"`
	// Limit is disk, server or account.
	Limit     string `json:"limit,omitempty"`
	SizeBytes int64  `json:"size_bytes"`
	FreeBytes int64  `json:"free_bytes"`
	// ReserveBytes of the free ones are kept for accepted jobs to finish in.
	ReserveBytes int64 `json:"reserve_bytes"`
	// Note gives the cause and the cure of any state but ok.
	Note string `json:"note,omitempty"`
	// Largest are the tenants that have stored most. It is empty while nothing is counted.
	Largest []TenantBytes `json:"largest,omitempty"`
}

// TenantBytes is what one tenant has stored.
type TenantBytes struct {
	Tenant      string `json:"tenant"`
	StoredBytes int64  `json:"stored_bytes"`
}

// Room is what new work may still store. It is negative once the reserve is in use.
func (s Storage) Room() int64 { return s.FreeBytes - s.ReserveBytes }
