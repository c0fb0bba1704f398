package wire

import (
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/wiretest"
)

func TestErrorBodyTakesTheRoutesShape(t *testing.T) {
	wiretest.Equal(t, ErrorBody("/v1/jobs", 429, "queue_full", `"Full"`, ""),
		`{"error":{"message":"\"Full\"","type":"rate_limit_error","param":null,"code":"queue_full"}}`)
	wiretest.Equal(t, ErrorBody(Messages, 404, "unknown_model", "No.", "model"),
		`{"type":"error","error":{"message":"No.","type":"not_found_error","param":"model","code":"unknown_model"}}`)
}

func TestReadErrorKnowsEveryShape(t *testing.T) {
	for body, want := range map[string]ProviderError{
		`{"error":{"message":"m","type":"t","code":"c","param":"p"}}`:                      {Type: "t", Code: "c", Message: "m", Param: "p"},
		`{"type":"error","error":{"type":"t","message":"m","details":{"error_code":"c"}}}`: {Type: "t", Code: "c", Message: "m"},
		`[{"error":{"code":429,"message":"m"}}]`:                                           {Code: "429", Message: "m"},
		`{"object":"error","message":"m","type":"t","code":null}`:                          {Type: "t", Message: "m"},
		`{"error":"m"}`:  {Message: "m"},
		`{"detail":"m"}`: {Message: "m"},
		`<html>`:         {},
	} {
		if got := ReadError([]byte(body)); got != want {
			t.Errorf("%s: got %+v, want %+v", body, got, want)
		}
	}
}
