package translate

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/lab/wiretest"
)

func TestAnAnswerTranslatesBothWays(t *testing.T) {
	asChat, _ := MessagesAnswer([]byte(wiretest.MessagesAnswer), time.Unix(7, 0))
	wiretest.Equal(t, asChat, wiretest.ChatAnswer)
	asMessage, _ := ChatAnswer([]byte(wiretest.ChatAnswer))
	wiretest.Equal(t, asMessage, wiretest.MessagesAnswer)
}

func TestStopReasons(t *testing.T) {
	for reason, want := range map[string]string{
		"end_turn": "stop", "stop_sequence": "stop", "max_tokens": "length", "model_context_window_exceeded": "length",
		"refusal": "content_filter", "pause_turn": "", "schema_enforcement_failed": "",
	} {
		out, err := MessagesAnswer([]byte(`{"content":[],"stop_reason":"`+reason+`"}`), time.Now())
		if got := gjson.GetBytes(out, "choices.0.finish_reason").Str; got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v; want %q", reason, got, err, want)
		}
	}
	for reason, want := range map[string]string{"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal", "abort": ""} {
		out, err := ChatAnswer([]byte(`{"choices":[{"message":{},"finish_reason":"` + reason + `"}]}`))
		if got := gjson.GetBytes(out, "stop_reason").Str; got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v; want %q", reason, got, err, want)
		}
	}
}

func TestBrokenArgumentsFailUnlessTheLimitCutThem(t *testing.T) {
	broken := strings.Replace(wiretest.ChatAnswer, `\"Oslo\"}`, `\"Os`, 1)
	if _, err := ChatAnswer([]byte(broken)); !errors.Is(err, errArguments) {
		t.Errorf("got %v", err)
	}
	out, err := ChatAnswer([]byte(strings.Replace(broken, `"finish_reason":"tool_calls"`, `"finish_reason":"length"`, 1)))
	if err != nil || gjson.GetBytes(out, "stop_reason").Str != "max_tokens" {
		t.Errorf("got %s, %v", out, err)
	}
}
