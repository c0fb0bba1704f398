package access

import "github.com/sluice-llm/sluice/internal/config"

// Models are those that the caller's key may use. Its tenant's plan may allow fewer.
func (who Caller) Models() *config.Scope { return (*config.Scope)(who.key.Models) }
