package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lab/chaos/history"
)

const (
	hostileTenant = "hostile"
	// judgedStretch is how long both tenants go on once the cluster has recovered from its last fault.
	judgedStretch = 12 * time.Second
	// siegeTail is what they add to the length of a run.
	siegeTail = history.Recovery + judgedStretch

	quietEvery = 200 * time.Millisecond
	// A stream is left unread for longer than a quiet call may take, and enough are open to fill every slot.
	unreadEvery, unreadFor = 1500 * time.Millisecond, 2 * history.QuietWithin
	largeEvery, largeSize  = 2 * time.Second, 4 << 20
	// Broken jobs come several at once, so that their failures follow one another.
	brokenEvery, brokenAtOnce = 4 * time.Second, 15
	giantEvery, giantTokens   = time.Second, 1_000_000_000
)

var quietTeam = team{"quiet", "urgent"}

// parseAttacks reads "all", "none" or names with commas between.
func parseAttacks(list string) (attacks []history.Attack, err error) {
	switch list {
	case "all":
		return history.Attacks, nil
	case "none":
		return nil, nil
	}
	for name := range strings.SplitSeq(list, ",") {
		if !slices.Contains(history.Attacks, history.Attack(name)) {
			return nil, fmt.Errorf("-hostile takes all, none, or some of %q", history.Attacks)
		}
		attacks = append(attacks, history.Attack(name))
	}
	return attacks, nil
}

// siege is a hostile and a quiet tenant who use the same quotas.
type siege struct {
	*load
	// lasting ends when they are to start nothing more.
	lasting context.Context
	open    sync.WaitGroup
}

// besiege plays both tenants through the faults and for siegeTail after them, and waits for their jobs.
func (l *load) besiege(attacks []history.Attack, faultsOver <-chan struct{}) {
	lasting, stop := context.WithCancel(l.ctx)
	s := &siege{load: l, lasting: lasting}
	s.every(quietEvery, func(i int) { l.newClient(history.Held, quietTeam).hold([]string{healthyModel, metered}[i%2]) })
	if slices.Contains(attacks, history.UnreadStreams) {
		s.every(unreadEvery, s.leaveStreamUnread)
	}
	if slices.Contains(attacks, history.LargeBodies) {
		s.every(largeEvery, s.sendLargeBody)
	}
	if slices.Contains(attacks, history.BrokenModel) {
		for range brokenAtOnce {
			s.every(brokenEvery, s.submitBrokenJob)
		}
	}
	<-faultsOver
	async.Sleep(l.ctx, history.Recovery)
	// A fault can lose the refund of what a call reserved, and the call may then cost the others up to a minute.
	// So these come only after the faults.
	if slices.Contains(attacks, history.GiantMaxTokens) {
		s.every(giantEvery, s.askForGiantAnswer)
	}
	async.Sleep(l.ctx, judgedStretch)
	stop()
	s.open.Wait()
}

// every starts steps 0, 1, 2 and so on at a steady rate, however long each takes.
func (s *siege) every(interval time.Duration, step func(i int)) {
	s.open.Go(func() {
		start := time.Now()
		for i := 0; async.Sleep(s.lasting, time.Duration(i)*interval-time.Since(start)); i++ {
			s.open.Go(func() { step(i) })
		}
	})
}

// attacker takes a priority, since an attack would otherwise wait in one lane behind the tenant's own streams.
func (s *siege) attacker(attack history.Attack, kind history.Kind, priority string) *client {
	c := s.newClient(kind, team{hostileTenant, priority})
	c.Attack = attack
	return c
}

func (s *siege) askForGiantAnswer(int) {
	s.attacker(history.GiantMaxTokens, history.Held, quietTeam.priority).hold(metered)
}

func (s *siege) sendLargeBody(i int) {
	if i%2 == 0 {
		s.attacker(history.LargeBodies, history.Held, "high").hold(healthyModel)
		return
	}
	c := s.attacker(history.LargeBodies, history.Kept, "high")
	if c.submit(healthyModel, false) {
		c.collect()
	}
}

func (s *siege) leaveStreamUnread(int) {
	c := s.attacker(history.UnreadStreams, history.HeldStream, "low")
	ctx, hangUp := context.WithTimeout(s.lasting, unreadFor)
	defer hangUp()
	c.ctx = ctx
	if response, _ := c.open(post(chatPath, c.chatBody(healthyModel))); response != nil {
		defer response.Body.Close()
		<-ctx.Done()
	}
}

// submitBrokenJob cancels its job in the end, since a kept job waits out an outage.
func (s *siege) submitBrokenJob(int) {
	c := s.attacker(history.BrokenModel, history.Kept, "high")
	if c.submit(brokenModel, false) {
		<-s.lasting.Done()
		c.cancel()
		c.collect()
	}
}

// attackParts are what an attack adds to a chat's body: a field, and a message before the prompt.
func attackParts(attack history.Attack) (field, message string) {
	switch attack {
	case history.GiantMaxTokens:
		return fmt.Sprintf(`"max_tokens": %d, `, giantTokens), ""
	case history.LargeBodies:
		return "", `{"role": "system", "content": "` + strings.Repeat("text", largeSize/4) + `"}, `
	}
	return "", ""
}
