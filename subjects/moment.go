package subjects

import (
	"context"
	"fmt"
)

// Moment is a point in the order of writes to kept jobs. Unlike a time, it does not depend on any clock.
type Moment struct {
	// Jobs is the latest Order of a record or Revision of a state, and Outcomes the latest Seq of an outcome.
	Jobs, Outcomes uint64
}

// CurrentMoment comes after every write that has been acknowledged.
func (b *Bus) CurrentMoment(ctx context.Context) (Moment, error) {
	jobs, err := b.jobs.Info(ctx, "")
	if err != nil {
		return Moment{}, err
	}
	_, outcomes, err := b.OutcomeRange(ctx)
	return Moment{Jobs: jobs.LastSeq, Outcomes: outcomes}, err
}

func (m Moment) String() string { return fmt.Sprintf("%d-%d", m.Jobs, m.Outcomes) }

// ParseMoment reads what String wrote.
func ParseMoment(text string) (m Moment, ok bool) {
	_, err := fmt.Sscanf(text, "%d-%d", &m.Jobs, &m.Outcomes)
	return m, err == nil && m.String() == text && max(m.Jobs, m.Outcomes) < 1<<63
}

// HasRecord reports whether a job has a record. It does not read the job's prompt.
func (b *Bus) HasRecord(ctx context.Context, id, tenant string) (bool, error) {
	state, err := b.jobs.Info(ctx, recordKey(id, tenant))
	return len(state.Subjects) > 0, err
}
