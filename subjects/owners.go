package subjects

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

const (
	// ownerLife is how long providers keep a response.
	ownerLife = 30 * 24 * time.Hour
	// ownerRenewal is the age from which an id that is issued again, as a conversation's is, starts a new life.
	ownerRenewal = 24 * time.Hour
	// OwnerBytes is about what one entry takes of storage.
	OwnerBytes = 150
)

var ownersPrefix = bucketPrefix(ownersBucket)

// IDOwner says whose an id is that a provider has issued for a stored response, an item or a conversation.
type IDOwner struct {
	Tenant string `json:"tenant"`
	// Provider is the account that holds the state, and Model the one that made it.
	Provider     string `json:"provider"`
	Model        string `json:"model,omitempty"`
	Conversation bool   `json:"conversation,omitempty"`
	// Seq is the entry's place in the bucket.
	Seq uint64 `json:"-"`
}

func ownersConfig(jobs config.Jobs) jetstream.StreamConfig {
	cfg := bucketConfig(ownersBucket, "The tenant and account of each id that a provider has stored")
	// The keeper enforces max_response_ids, since the stream would drop the oldest entries of any tenant. The room
	// above it is for what is written meanwhile. A limit in bytes would reserve that much storage.
	cfg.MaxMsgs, cfg.MaxAge, cfg.RePublish = 2*int64(jobs.MaxResponseIDs)+10_000, ownerLife, nil
	return cfg
}

// ownerKey is the same for the spellings of an id that a lenient provider might take for one.
func ownerKey(id string) string {
	return ownersPrefix + DerivedID("id", strings.ToLower(strings.TrimSpace(id)))
}

func lossKey(conversations bool) string {
	if conversations {
		return ownersPrefix + "lost.conversations"
	}
	return ownersPrefix + "lost.responses"
}

func readIDOwner(msg store.Message) (IDOwner, error) {
	owner := IDOwner{Seq: msg.Seq}
	_, err := format.Decode(msg.Data, &owner)
	return owner, err
}

// KeepsOwners is false if NATS does not permit this process their bucket. The other methods for owners need it to be true.
func (b *Bus) KeepsOwners() bool { return b.owners != nil }

// StoreOwner stores an id's owner. An id that is another tenant's stays that tenant's.
func (b *Bus) StoreOwner(ctx context.Context, id string, owner IDOwner) error {
	key, data := ownerKey(id), format.Encode(&owner, nil)
	msg, earlier, err := b.owners.CreateKey(ctx, key, data)
	if err != nil || !earlier {
		return err
	}
	first, err := readIDOwner(msg)
	if err == nil && first.Tenant == owner.Tenant && (first.Provider != owner.Provider || time.Since(msg.Time) > ownerRenewal) {
		_, err = b.owners.Publish(ctx, key, data, nil)
	}
	return err
}

// OwnerOf reads an id's owner.
func (b *Bus) OwnerOf(ctx context.Context, id string) (IDOwner, error) {
	msg, err := b.owners.Last(ctx, ownerKey(id))
	if err != nil {
		return IDOwner{}, err
	}
	return readIDOwner(msg)
}

// OwnersSpan is the number of entries, and the range of their Seq.
type OwnersSpan struct {
	Entries     int
	First, Last uint64
}

// SpanOfOwners reads the bucket's state.
func (b *Bus) SpanOfOwners(ctx context.Context) (OwnersSpan, error) {
	state, err := b.owners.Info(ctx, "")
	return OwnersSpan{int(state.Messages), state.FirstSeq, state.LastSeq}, err
}

// NextOwner reads the oldest entry after a Seq. There is no read of pages, since for each page the server would walk
// all keys, and hold up writes meanwhile.
func (b *Bus) NextOwner(ctx context.Context, after uint64) (IDOwner, error) {
	for {
		msg, err := b.owners.Next(ctx, ">", after)
		if err != nil {
			return IDOwner{}, err
		}
		if owner, err := readIDOwner(msg); err == nil && owner.Tenant != "" { // a mark has none
			return owner, nil
		}
		after = msg.Seq
	}
}

// ForgetOwner removes the entry with that Seq.
func (b *Bus) ForgetOwner(ctx context.Context, seq uint64) error { return b.owners.Remove(ctx, seq) }

// MarkOwnersLost says that conversations, or responses and items, may have lost their entries to other tenants'. The
// mark lasts as long as those entries would have.
func (b *Bus) MarkOwnersLost(ctx context.Context, conversations bool) error {
	_, err := b.owners.Publish(ctx, lossKey(conversations), format.Encode(&struct{}{}, nil), nil)
	return err
}

// OwnersLostUntil returns when the mark of MarkOwnersLost ends, or zero if there is none.
func (b *Bus) OwnersLostUntil(ctx context.Context, conversations bool) (time.Time, error) {
	msg, err := b.owners.Last(ctx, lossKey(conversations))
	if errors.Is(err, ErrNotFound) {
		return time.Time{}, nil
	}
	return msg.Time.Add(ownerLife), err
}

// deniedOwners names the first subject of the owners' bucket that these roles need and NATS refuses, if any. The first
// release's permissions have none of them.
func (b *Bus) deniedOwners(roles config.Roles) (string, error) {
	needed := []string{jetstream.DefaultAPIPrefix + "STREAM.INFO.KV_" + ownersBucket}
	if roles.Worker {
		needed = append(needed, ownersPrefix+"probe")
	}
	for _, subject := range needed {
		if permitted, err := b.conn.MayPublish(subject); !permitted {
			return subject, err
		}
	}
	return "", nil
}
