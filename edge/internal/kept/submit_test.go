package kept

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
)

func TestALargeSubmissionIsReadLikeASmallOne(t *testing.T) {
	prompt := `{"input": "` + strings.Repeat("x", 2*web.EnvelopeRoom) + `"}`
	for _, form := range []string{
		`{"url": "/v1/embeddings", "body": %s, "metadata": {"body": 1}}`,
		" \n{\"body\" : %s }",
		`{"metadata": {"body": {}}, "b\u006fdy": %s}`,
		`{"body": %s, "BODY": {"second": true}}`,
		`{"Body": {"first": true}, "body": %s}`,
		`{"body": [%s]}`,
		`{"body": %s, "unknown": 1}`,
		`{"body": %s} {}`,
		`[{"body": %s}]`,
	} {
		text := fmt.Appendf(nil, form, prompt)
		var want api.Submission
		wantErr := web.DecodeStrictly(text, &want)
		got, err := decodeSubmission(text)
		if !reflect.DeepEqual(err, wantErr) || err == nil && !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %.60s and %v, want %.60s and %v", form, got.Body, err, want.Body, wantErr)
		}
	}
}
