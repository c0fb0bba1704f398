package jobs

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

// minCachedTokens is the shortest prompt that providers cache.
const minCachedTokens = 1024

// Session is what a caller says of a job's conversation outside the request's body.
type Session struct {
	// Name is the caller's own. Client is the id that its software sends unasked.
	Name, Client string
}

// conversation returns the hash that the turns of the job's conversation share, or zero if it needs no home. A job
// that has a hash keeps it, since the headers that it may have come from are not stored.
func conversation(cfg *config.Config, record *subjects.Record, session Session, body []byte) uint64 {
	endpoint := wire.Endpoint(record.Endpoint)
	if record.Line != nil || endpoint == wire.Embeddings || !hasAffinity(cfg, record) {
		return 0
	}
	if record.Conversation != 0 {
		return record.Conversation
	}
	var said wire.Conversation
	if session.Name == "" {
		said = wire.ReadConversation(endpoint, body)
	}
	name := cmp.Or(session.Name, said.CacheKey, session.Client, said.Session)
	hash := xxhash.New()
	_, _ = hash.WriteString(record.Tenant + "\x00" + name)
	if name == "" {
		// Until a job's inputs are filled in, its first turns are not known.
		if record.InputTokens < minCachedTokens || len(record.Inputs) > 0 {
			return 0
		}
		found := said.WriteOpening(hash)
		if !found {
			return 0
		}
	}
	return max(hash.Sum64(), 1)
}

func hasAffinity(cfg *config.Config, record *subjects.Record) bool {
	if len(cfg.Pools) == 0 {
		return false
	}
	return slices.ContainsFunc(cfg.Targets(record.Model, cfg.RunsAt(record.Priority).Name), func(t config.Target) bool {
		return t.Pool != "" && cfg.Pools[t.Pool].Affinity() > 0
	})
}
