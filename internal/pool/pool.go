// Package pool orders a pool's members for a conversation, by weighted rendezvous hashing.
//
// Each member draws a score from the conversation and its own key, and the highest score is the conversation's home.
// So every process finds the same home with no table, and a member that joins or leaves moves only the conversations
// that it wins or had won.
package pool

import (
	"cmp"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/sluice-llm/sluice/internal/config"
)

// Ranked returns the members in the order that a conversation prefers them, with overflow members last. Each
// ordinary member comes first for a share of all conversations that follows its configured capacity.
func Ranked(cfg *config.Config, members []config.Member, model string, conversation uint64) []config.Member {
	type scored struct {
		config.Member
		score float64
	}
	ranking, hash := make([]scored, len(members)), xxhash.New()
	for i, weight := range weights(cfg, members, model) {
		hash.ResetWithSeed(conversation)
		_, _ = hash.WriteString(members[i].Key())
		uniform := (float64(hash.Sum64()>>11) + 0.5) / (1 << 53)
		ranking[i] = scored{members[i], weight / -math.Log(uniform)}
		if members[i].Overflow() {
			ranking[i].score = -float64(*members[i].OverflowAfter) - uniform
		}
	}
	slices.SortFunc(ranking, func(a, b scored) int { return cmp.Compare(b.score, a.score) })
	ranked := make([]config.Member, len(members))
	for i := range ranking {
		ranked[i] = ranking[i].Member
	}
	return ranked
}

// measures are the limits that can stand for a member's capacity. Long prompts meet the token limits first.
var measures = []func(config.Limits) float64{
	func(l config.Limits) float64 { return float64(l.Concurrency) },
	func(l config.Limits) float64 { return l.TPM },
	func(l config.Limits) float64 { return l.InputTPM },
	func(l config.Limits) float64 { return l.RPM },
}

// weights goes by the first limit that every ordinary member has. If there is none, they weigh the same. Learned
// limits do not count, since they would move conversations about.
func weights(cfg *config.Config, members []config.Member, model string) []float64 {
	limits, weights := make([]config.Limits, len(members)), make([]float64, len(members))
	for i, member := range members {
		limits[i] = cfg.LimitsOf(member.Provider, member.ModelFor(model))
	}
	for _, measure := range measures {
		complete := true
		for i, member := range members {
			weights[i] = measure(limits[i])
			complete = complete && (weights[i] > 0 || member.Overflow())
		}
		if complete {
			return weights
		}
	}
	return slices.Repeat([]float64{1}, len(members))
}
