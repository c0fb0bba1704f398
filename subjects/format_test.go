package subjects

import (
	"errors"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/subjects/internal/format"
)

// A queue message of format 1, as stores hold it. Every release must go on reading it.
const storedJob = `{"v":1,"id":"job_0123456789abcdef0123456789abcdef","tenant":"a.b","priority":"low","endpoint":"/v1/embeddings","request_chars":9,` +
	`"created_at":"2026-01-02T03:04:05Z","targets":[{"provider":"main","model":"m","quota":"main/m"}],"input_tokens":3,` +
	`"expires_at":"2026-01-09T03:04:05Z","attempts":2}` + "\n{\n\"a\":1}\n"

func TestAStoredJobReadsAndIsWrittenTheSame(t *testing.T) {
	job, err := decodeJob([]byte(storedJob))
	if err != nil {
		t.Fatal(err)
	}
	if job.Attempts != 2 || job.ExpiresAt.Sub(job.CreatedAt) != 168*time.Hour || string(job.Body) != "{\n\"a\":1}\n" || job.Lane().subject() != "sluice.queue.main/m.low.a=2Eb" {
		t.Errorf("got %+v", job)
	}
	if again := string(format.Encode(job, job.Body)); again != storedJob {
		t.Errorf("it is written as %s", again)
	}
}

func TestANewerFormatIsToldFromRubbish(t *testing.T) {
	for data, want := range map[string]error{
		`{"v":2,"id":7}`: ErrNewerFormat, `{"v":10}`: ErrNewerFormat, `{"id":"x"}`: ErrMalformed, `{"v":1,"id":7}`: ErrMalformed, `{"v":1}`: ErrMalformed, ``: ErrMalformed,
	} {
		if _, err := decodeJob([]byte(data)); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", data, err, want)
		}
	}
}

func TestMetadataWithLineBreaksStaysInTheHead(t *testing.T) {
	var label Label
	body, err := format.Decode(format.Encode(&Label{Metadata: []byte("{\r\n\"a\": \"b\\n\"\n}")}, []byte("body")), &label)
	if err != nil || string(body) != "body" || string(label.Metadata) != `{"a":"b\n"}` {
		t.Errorf("got %q, %q, %v", label.Metadata, body, err)
	}
}
