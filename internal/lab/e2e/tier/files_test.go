package tier

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const chat = `{"model": "x", "max_tokens": 9, "messages": [{"role": "user", "content": "a \"]}, b"}]}`

func TestInputFilesAreTakenAsEachProvidersUsersWriteThem(t *testing.T) {
	r := start(t, setup{})
	r.finish()
	twice := func(line, between string) string {
		return strings.ReplaceAll(line, "ID", "a") + between + strings.ReplaceAll(line, "ID", "b")
	}
	for name, test := range map[string]struct{ endpoint, file string }{
		"Azure":             {"/chat/completions", twice(`{"custom_id": "ID", "method": "POST", "url": "/v1/chat/completions", "body": `+chat+"}", "\n")},
		"older Azure":       {"/chat/completions", twice(`{"custom_id": "ID", "method": "POST", "url": "/chat/completions", "body": `+chat+"}", "\r\n")},
		"Anthropic's lines": {"/v1/messages", twice(`{"custom_id": "ID", "params": `+chat+"}", "\n")},
		"Anthropic's body":  {"/v1/messages", "\ufeff{\r\n \"requests\": [\r\n" + twice("{\"custom_id\": \"ID\",\r\n\"params\": {\n\n"+chat[1:]+"}", ",\r\n") + "\r\n]}\r\n"},
	} {
		if batch := r.WaitForBatch(r.StartBatchAt(test.endpoint, test.file).ID); batch.Counts.Completed != 2 {
			t.Errorf("%s: the batch ended as %+v with %+v", name, batch, batch.Errors)
		}
		path := filepath.Join(t.TempDir(), "in.jsonl")
		testbed.Check(t, "write", os.WriteFile(path, []byte(test.file), 0o600))
		r.command("batch", path, "--url", r.sluice.URL, "--output", path+".out")
		if output, _ := os.ReadFile(path + ".out"); strings.Count(string(output), "[simulated]") != 2 {
			t.Errorf("%s: sluice batch wrote %s", name, output)
		}
	}
	for name, test := range map[string]struct{ endpoint, file, code string }{
		"a list that is cut off":  {"/v1/messages", `{"requests": [{"custom_id": "a", "params": ` + chat + "}", "invalid_json_line"},
		"params on another route": {testbed.ChatPath, `{"custom_id": "a", "params": ` + chat + "}", "mismatched_url"},
	} {
		if batch := r.WaitForBatch(r.StartBatchAt(test.endpoint, test.file).ID); batch.Status != api.BatchFailed || batch.Errors.Data[0].Code != test.code {
			t.Errorf("%s: the batch ended as %+v with %+v", name, batch, batch.Errors)
		}
	}
}
