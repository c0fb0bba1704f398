package tier

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// refuseBatches has Anthropic's API turn away each batch for which refusal returns a status.
func (r *rig) refuseBatches(refusal func(body string) (status int, message string)) {
	r.always(func(w http.ResponseWriter, request *http.Request, pass http.Handler) {
		body, _ := io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(body))
		status, message := 0, ""
		if request.Method == http.MethodPost && strings.HasSuffix(request.URL.Path, "/batches") {
			status, message = refusal(string(body))
		}
		if status == 0 {
			pass.ServeHTTP(w, request)
			return
		}
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"type": "error", "error": {"type": "invalid_request_error", "message": %q}}`, message)
	})
}

func TestATenantWithManyBadLinesSpoilsOnlyItsOwnBatches(t *testing.T) {
	t.Parallel()
	for _, named := range []bool{true, false} {
		t.Run(fmt.Sprint("named ", named), func(t *testing.T) {
			// A halved batch size doubles again after ten polls, which a busy machine must not reach between two tries.
			r := start(t, setup{api: "anthropic", poll: "1s"})
			var spoiled atomic.Int64
			r.refuseBatches(func(body string) (int, string) {
				before, _, isBad := strings.Cut(body, "wrong-") // a line's id is hexadecimal, so it can contain "bad-"
				if !isBad {
					return 0, ""
				} else if strings.Contains(body, "good-") {
					spoiled.Add(1)
				}
				if !named {
					return http.StatusBadRequest, "The request body is not valid JSON"
				}
				return http.StatusBadRequest, fmt.Sprintf("requests.%d.params: no good", strings.Count(before, "custom_id")-1)
			})
			r.finish()
			r.Pause(api.Pause{})
			submit(r.Tenant("careless"), prompts("wrong", 40)...)
			jobs := submit(r.Client, prompts("good", 40)...)
			r.Resume(api.Pause{})
			// Halving 80 lines takes six tries.
			if byTier, made := r.wantAnswers(jobs), r.provider.Stats().Batch.Made; byTier["batch"] != 40 || spoiled.Load() > 7 || made > 3 {
				t.Errorf("the good jobs' tiers are %v, after %d spoiled batches and %d that were made", byTier, spoiled.Load(), made)
			}
		})
	}
}

func TestAJobThatIsTurnedAwayAloneBlocksNoOthers(t *testing.T) {
	r := start(t, setup{api: "anthropic", alone: true})
	var hasRoom atomic.Bool
	r.refuseBatches(func(body string) (int, string) {
		if strings.Contains(body, "large") && !hasRoom.Load() {
			return http.StatusTooManyRequests, "no room"
		}
		return 0, ""
	})
	r.finish()
	large := r.Submit(strings.Repeat("large ", 1000))
	testbed.Eventually(t, "a refusal", func() bool { return r.Metrics().Sum("sluice_remote_batches_total", `event="refused"`) > 0 })
	r.wantAnswers(submit(r.Client, prompts("small", 3)...))
	hasRoom.Store(true)
	if job := r.ended(large.ID); job.Status != api.Succeeded || job.Attempts != 1 {
		t.Errorf("the large job is %+v", job)
	}
}
