package subjects

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/subjects/internal/format"
)

func TestStepsPastTheCapAreCountedAndStillCharged(t *testing.T) {
	var steps, first *Steps
	for i := range 50 {
		steps = steps.With(Step{Provider: fmt.Sprint("p", i%2), StatusCode: i, Usage: &Consumption{CostUSD: new(1.0)}})
		if i == 0 {
			first = steps
		}
	}
	if len(steps.List) != maxSteps || steps.Omitted != 30 || steps.List[9].StatusCode != 9 || steps.List[10].StatusCode != 40 {
		t.Errorf("kept %+v and omitted %d", steps.List, steps.Omitted)
	}
	if want := []Charge{{Provider: "p0", CostUSD: 25}, {Provider: "p1", CostUSD: 25}}; !reflect.DeepEqual(steps.Charges, want) {
		t.Errorf("charged %+v", steps.Charges)
	}
	if total := *steps.Refunded("p1", "", Consumption{CostUSD: new(30.0)}).Total(new(0.5)); total != 25.5 {
		t.Errorf("the total after a refund is %v", total)
	}
	if len(first.List) != 1 || *first.Total(nil) != 1 || *steps.Total(nil) != 50 {
		t.Errorf("earlier steps were changed: %+v", first)
	}
}

func TestUsageMessagesStayUnderTheSizeLimit(t *testing.T) {
	var steps *Steps
	long := strings.Repeat("\x01,", 5000)
	for range maxSteps {
		steps = steps.With(Step{Skipped: long, RequestID: long, Dropped: long})
	}
	events, read := make([]UsageEvent, 30), 0
	for i := range events {
		events[i].Steps = steps
	}
	for message := range usageMessages(events) {
		some, err := DecodeUsage(message)
		read += len(some)
		if err != nil || len(message) > 1<<20 {
			t.Errorf("a message has %d bytes: %v", len(message), err)
		}
	}
	if read != len(events) {
		t.Errorf("read %d events", read)
	}
}

func TestALateChargeTravelsApartInAFormatThatTheFirstReleaseLeavesAlone(t *testing.T) {
	ending, job := Ending{Provider: "main"}, &Label{ID: "job_1"}
	events := []UsageEvent{ending.Event(job), ending.LateCharge(job, 3), ending.Event(job)}
	var messages [][]byte
	for message := range usageMessages(events) {
		messages = append(messages, slices.Clone(message))
	}
	if read, err := DecodeUsage(bytes.Join(messages, nil)); err != nil || len(messages) != 3 || !reflect.DeepEqual(read, events) {
		t.Fatalf("%d messages read as %+v, %v", len(messages), read, err)
	}
	for i, message := range messages {
		if late := bytes.HasPrefix(message, []byte(`{"v":2,`)); late != (i == 1) {
			t.Errorf("message %d is %s", i, message)
		}
	}
	if _, err := DecodeUsage([]byte(`{"v":20,"job_id":"job_1"}`)); !errors.Is(err, format.ErrNewerFormat) {
		t.Errorf("a later version gave %v", err)
	}
}

func TestACallWithNoPriceIsChargedItsTokens(t *testing.T) {
	lost := Step{Provider: "p", Usage: &Consumption{InputTokens: 10, OutputTokens: 5}}
	steps := (*Steps)(nil).With(lost).With(lost).Refunded("p", "", Consumption{InputTokens: 10})
	if want := []Charge{{Provider: "p", Tokens: 20}}; !reflect.DeepEqual(steps.Charges, want) || steps.Total(nil) != nil {
		t.Errorf("charged %+v", steps.Charges)
	}
}
