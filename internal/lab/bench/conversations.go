package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

const (
	chatMembers, chatSlots = 4, 4
	turnTime               = 300 * time.Millisecond
	// A random pause between turns keeps the chats from falling into step.
	longestPause = 100 * time.Millisecond
)

// longSystemPrompt has about 1,500 tokens.
var longSystemPrompt = strings.Repeat("Answer as the rules say. ", 240)

// fewChats takes three members as spread: a fair hash leaves one of four without any of 8 chats about one time in three.
func fewChats(s *stage) {
	f, _ := playChats(s, 8, 90)
	s.report(f.membersUsed(atLeast(chatMembers - 1)))
}

func manyChats(s *stage) {
	f, end := playChats(s, 48, 85)
	calls := f.calls()
	s.report(row{
		measure: "Slots busy", value: slotsBusy(calls, turnTime, chatMembers*chatSlots, end), unit: percent,
		detail: fmt.Sprint("calls to each: ", f.callsByMember(calls)), must: atLeast(90),
	})
}

// playChats reports the percentage of turns that stayed on their member. It returns when the chats stopped taking turns.
func playChats(s *stage, chats int, minStayed float64) (f *fleet, end time.Time) {
	f = s.likeMembers(chatMembers, simulator.Options{Concurrency: chatSlots, Latency: turnTime})
	c := s.caller(s.serve(f.config()).URL)
	end = time.Now().Add(sized(s, 15*time.Second, 5*time.Second))
	s.drive(chats, upTo(chats), func(chat int) error {
		pauses := rand.New(rand.NewPCG(1, uint64(chat)))
		messages := fmt.Appendf(nil, `{"role":"system","content":%q}`, longSystemPrompt)
		for turn := 0; async.Sleep(s.ctx, time.Duration(pauses.Int64N(int64(longestPause)))) && time.Now().Before(end); turn++ {
			messages = fmt.Appendf(messages, `,{"role":"user","content":"chat-%d asks question %d.%s"}`, chat, turn, strings.Repeat(" And why?", 20))
			body := fmt.Appendf(nil, `{"model":"bench","max_tokens":16,"messages":[%s]}`, messages)
			answer, err := c.send(testbed.ChatPath, order{body: body}, http.StatusOK, "choices.0.message")
			if err != nil {
				return err
			}
			messages = fmt.Appendf(messages, ",%s", answer)
		}
		return nil
	})
	stayed, later := turnsThatStayed(f.calls())
	s.report(row{
		measure: fmt.Sprintf("%d growing chats on 4 members of 4 slots: turns on the member of the turn before", chats),
		value:   100 * float64(stayed) / float64(later), unit: percent, detail: fmt.Sprintf("%d of %d", stayed, later), must: atLeast(minStayed),
	})
	return f, end
}

// turnsThatStayed counts the calls that were not their owner's first, and those of them that went where the one before did.
func turnsThatStayed(calls []memberCall) (stayed, later int) {
	last := map[string]int{}
	for _, call := range calls {
		if before, known := last[call.owner]; known {
			later++
			if before == call.member {
				stayed++
			}
		}
		last[call.owner] = call.member
	}
	return stayed, later
}

// slotsBusy is the percentage of the slots' time, from the first call to the end, that calls of that length took.
func slotsBusy(calls []memberCall, length time.Duration, slots int, end time.Time) float64 {
	if len(calls) == 0 {
		return 0
	}
	var busy time.Duration
	for _, call := range calls {
		busy += max(0, min(length, end.Sub(call.at)))
	}
	return 100 * busy.Seconds() / (float64(slots) * end.Sub(calls[0].at).Seconds())
}

// responseChains sends each turn at once to the edge that did not see the turn before.
func responseChains(s *stage) {
	const members, chains, turns = 3, 30, 10
	f := s.likeMembers(members, simulator.Options{Concurrency: 4, Latency: 50 * time.Millisecond, StoreResponses: true})
	g := s.serve(f.config())
	edges := []*caller{s.caller(g.URL), s.caller(g.join("edge").URL)}
	var ended tally
	follow := func(chain int) {
		previous := ""
		for turn := range turns {
			body := fmt.Appendf(nil, `{"model":"bench",%s"input":"chain-%d asks question %d"}`, previous, chain, turn)
			id, err := edges[(chain+turn)%len(edges)].send("/v1/responses", order{body: body}, http.StatusOK, "id")
			ended.add(err)
			if err != nil {
				return
			}
			previous = fmt.Sprintf(`"previous_response_id":%q,`, id)
		}
	}
	s.drive(chains, upTo(chains), func(chain int) error { follow(chain); return nil })
	s.report(
		ended.unanswered("30 chains of 10 responses through two edges"),
		f.membersUsed(exactly(members)),
	)
}
