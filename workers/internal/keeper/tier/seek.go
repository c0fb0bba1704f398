package tier

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/subjects"
)

// seek looks for a batch that may have been made. If none shows for long enough, there is none.
func (w *watch) seek(ctx context.Context, client *provider.Batches) error {
	intent := w.intent
	if intent.SoughtAt.IsZero() {
		intent.SoughtAt = w.now()
		if err := errors.Join(w.store(ctx), w.node.Bus.DeleteBlob(ctx, intent.Blob)); err != nil {
			return err
		}
	}
	ids, err := w.search(ctx, client)
	if err == nil && len(ids) == 0 && w.now().Sub(intent.SoughtAt) > patience(w.settings(intent.Queue)) {
		// Without its file, a request that is still on its way can make no batch.
		err = client.Delete(ctx, "", intent.Files...)
		if err == nil {
			ids, err = w.search(ctx, client)
		}
		if err == nil && len(ids) == 0 {
			return w.refused(ctx, &provider.BatchError{Fault: provider.BatchBusy, Message: "Provider " + intent.Provider() + " failed to make the batch."})
		}
	}
	if err != nil || len(ids) == 0 {
		return err
	}
	intent.Step, intent.Candidates = subjects.Open, ids
	if client.Tagged() {
		intent.Remote, intent.Candidates = ids[0], nil
		w.count("found")
	}
	return w.store(ctx)
}

func (w *watch) search(ctx context.Context, client *provider.Batches) ([]string, error) {
	intent := w.intent
	sought := provider.Sought{Tag: intent.ID, Lines: intent.Lines, From: intent.SentAt.Add(-clockSkew), Until: intent.SoughtAt.Add(clockSkew)}
	if len(intent.Files) > 0 {
		sought.File = intent.Files[0]
	}
	ids, err := client.Find(ctx, sought)
	strangers := slices.Clone(intent.Strangers)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, other := range w.intents {
		strangers = append(strangers, other.Remote)
	}
	return slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(strangers, id) }), err
}

// prove finds out which of the batches with no tag is the intent's, as each ends. Until then none is cancelled or deleted.
func (w *watch) prove(ctx context.Context, client *provider.Batches) error {
	intent := w.intent
	for i, id := range intent.Candidates {
		remote, err := client.Get(ctx, id)
		if err == nil && !remote.Ended {
			continue
		}
		proof := proof{intent: intent}
		if err == nil {
			err = client.Results(ctx, remote, &proof)
		}
		if err != nil && !errors.Is(err, errProven) && !provider.HasFault(err, provider.BatchMissing) {
			return err
		}
		intent.Candidates = slices.Delete(slices.Clone(intent.Candidates), i, i+1)
		if proof.ours {
			intent.Remote, intent.Candidates = id, nil
			w.count("found")
			if err := w.store(ctx); err != nil {
				return err
			}
			return w.poll(ctx, client)
		}
		intent.Strangers = append(intent.Strangers, id)
		if len(intent.Candidates) == 0 {
			intent.Step = subjects.Creating
		}
		return w.store(ctx)
	}
	return nil
}

var errProven = errors.New("a line has shown whose the batch is")

// proof reads one line of a batch.
type proof struct {
	intent *subjects.Intent
	ours   bool
}

func (p *proof) Reserve(int64) error { return nil }

func (p *proof) Take(line provider.BatchLine) error {
	_, _, p.ours = parseCustomID(p.intent, line.ID)
	return errProven
}
