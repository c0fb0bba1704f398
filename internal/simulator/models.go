package simulator

// modelList has the fields of both APIs, which share the route.
type modelList struct {
	Object  string      `json:"object"`
	Data    []modelInfo `json:"data"`
	HasMore bool        `json:"has_more"`
	FirstID string      `json:"first_id"`
	LastID  string      `json:"last_id"`
}

type modelInfo struct {
	ID          string `json:"id"`
	Object      string `json:"object"`
	Created     int64  `json:"created"`
	OwnedBy     string `json:"owned_by"`
	Type        string `json:"type"`
	DisplayName string `json:"display_name"`
	CreatedAt   string `json:"created_at"`
}

var models = modelList{
	Object: "list", FirstID: Model, LastID: Model,
	Data: []modelInfo{{
		ID: Model, Object: "model", OwnedBy: "sluice",
		Type: "model", DisplayName: "Simulated", CreatedAt: "1970-01-01T00:00:00Z",
	}},
}
