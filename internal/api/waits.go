package api

// Wait is why some of a quota's or a pool's jobs have not started.
type Wait struct {
	Jobs   int        `json:"jobs"`
	Reason WaitReason `json:"reason"`
	// Message completes a sentence that starts with the name of the quota or the pool.
	Message string `json:"message"`
}

// WaitReason is the kind of thing that jobs wait for.
type WaitReason string

const (
	WaitNoWorker WaitReason = "no_worker"
	WaitPaused   WaitReason = "paused"
	WaitDown     WaitReason = "down"
	WaitCooldown WaitReason = "cooldown"
	// WaitRetry is the delay after a call that failed or was refused.
	WaitRetry WaitReason = "retry"
	// WaitLimit is one of the quota's limits, and WaitShare a priority's max_share of one.
	WaitLimit WaitReason = "limit"
	WaitShare WaitReason = "max_share"
	// WaitTenant is one of the tenant's own limits, or the open reservations of its hard budget.
	WaitTenant WaitReason = "tenant_limit"
	// WaitWorkers is the workers' max_calls or memory.
	WaitWorkers WaitReason = "workers"
	// WaitAffinity is a conversation's wait for its own member of a pool.
	WaitAffinity WaitReason = "affinity"
	// WaitTurn means that nothing is known to hold the jobs back, and WaitOther sums up a list that is too long.
	WaitTurn  WaitReason = "turn"
	WaitOther WaitReason = "other"
)
