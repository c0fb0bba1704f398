package llama

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/openai/openai-go/v3"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestLongChatsThroughAPoolReadTheirPromptsFromCache(t *testing.T) {
	t.Parallel()
	model := tinyModel(t)
	on, off := cachedShare(t, model, ""), cachedShare(t, model, "affinity_wait: 0s")
	t.Logf("prompt tokens read from cache: %.1f%% with affinity, %.1f%% with affinity_wait: 0s", on, off)
	// Nothing of a first turn can be cached, so about 83% is the most.
	if on < 75 || on <= off {
		t.Error("want at least 75% with affinity, and less without")
	}
}

// cachedShare plays chats against two new servers, and returns the percentage of prompt tokens that those say they had
// cached. The chats take turns, so that no result depends on how fast the servers are.
func cachedShare(t *testing.T, model, poolSetting string) float64 {
	const chats, turns = 6, 6
	flags := []string{"--ctx-size", "8192", "--parallel", "2"}
	client, _ := clients(testbed.Serve(t, fmt.Sprintf(`
providers:
  east: {base_url: "%s/v1", limits: {concurrency: 2}}
  west: {base_url: "%s/v1", limits: {concurrency: 2}}
pools:
  fleet:
    members: [{provider: east}, {provider: west}]
    %s
models:
  tiny: [{pool: fleet}]`, serveModel(t, model, flags...), serveModel(t, model, flags...), poolSetting)).URL)

	rng := rand.New(rand.NewPCG(1, 1))
	histories := slices.Repeat([][]openai.ChatCompletionMessageParamUnion{{openai.SystemMessage(system)}}, chats)
	var cached, all int64
	for turn := range turns {
		// Each chat opens with a document of its own, so a server gains nothing from having seen another chat.
		words := 100
		if turn == 0 {
			words = 2200
		}
		for i := range histories {
			histories[i] = append(histories[i], openai.UserMessage(randomWords(rng, words)))
			params := openai.ChatCompletionNewParams{Model: "tiny", MaxTokens: openai.Int(maxTokens), Messages: histories[i]}
			answer := must(client.Chat.Completions.New(t.Context(), params))(t)
			histories[i] = append(histories[i], answer.Choices[0].Message.ToParam())
			cached, all = cached+answer.Usage.PromptTokensDetails.CachedTokens, all+answer.Usage.PromptTokens
		}
	}
	return 100 * float64(cached) / float64(all)
}

// randomWords are one letter each, which is one token of the tiny model.
func randomWords(rng *rand.Rand, n int) string {
	var text []byte
	for range n {
		text = append(text, ' ', byte('a'+rng.IntN(26)))
	}
	return string(text)
}
