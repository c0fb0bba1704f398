package cli

import (
	"io"
	"net/http"
	"os"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func (r *running) read(want string) {
	r.t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(r.out, got); string(got) != want {
		r.t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func TestAskStreamsAndLabelsItsCall(t *testing.T) {
	provider := testbed.NewProvider(t)
	sh, sluice := serve(t, testbed.OneProvider(provider.URL, "rpm: 60000"))
	ask := sh.begin("ask", "-m", "small", "--system", "Be brief", "--tenant", "acme", "--feature", "chat", "--priority", "high", "two", "words")
	call := provider.Next()
	if got := call.Get("[model,messages.#.content]").Raw; got != `["small",["Be brief","two words"]]` {
		t.Errorf("the provider got %s", got)
	}
	call.Token("first")
	ask.read("first")
	call.Reply(" \x1b last")
	if got := ask.ok(); got != " \x1b last\n" {
		t.Errorf("a pipe got %q", got)
	}
	sluice.Client().Usage(1)
	wantText(t, sh.ok("usage", "--group-by", "tenant,feature,priority"), "acme chat high 1 1")
}

func TestAskTakesStandardInputAndTheListedModel(t *testing.T) {
	provider := testbed.NewProvider(t)
	sh, _ := serve(t, "providers: {main: {base_url: "+provider.URL+"/v1}}\nmodels: {only: [{provider: main}]}")
	sh.stdin = "\xff\xfeh\x00\xe9\x00"
	ask := sh.begin("ask", "--json")
	call := provider.Next()
	if call.Model != "only" || call.Prompt != "hé" {
		t.Errorf("the provider got %s", call.Body)
	}
	call.Reply("whole")
	wantText(t, ask.ok(), `"content": "whole"`)
}

func TestAskFailsWhenTheAnswerDoes(t *testing.T) {
	provider := testbed.NewProvider(t)
	sh, _ := serve(t, testbed.OneProvider(provider.URL, "rpm: 60000"))

	ask := sh.begin("ask", "-m", "small", "hello")
	provider.Next().Status(http.StatusBadRequest, nil, `{"error": {"message": "too \u001b long", "code": "context_length"}}`)
	ask.fails(`too \x1b long (context_length)`)

	ask = sh.begin("ask", "-m", "small", "hello")
	call := provider.Next()
	call.Token("half")
	ask.read("half")
	call.Reset()
	ask.fails()

	sh.begin("ask", "-m", "small", "--priority", "vip", "hello").fails("vip")
}

func TestInterruptingAskCancelsTheCall(t *testing.T) {
	provider := testbed.NewProvider(t)
	sh, sluice := serve(t, testbed.OneProvider(provider.URL, "rpm: 60000"))
	ask := sh.begin("ask", "-m", "small", "hello")
	call := provider.Next()
	call.Token("half")
	ask.read("half")
	testbed.Check(t, "interrupt", ask.Process.Signal(os.Interrupt))
	ask.fails("interrupted")
	testbed.Receive(t, "the call to end", call.Done)
	if status := *sluice.Client().Usage(1, "status")[0].Status; status != string(api.Cancelled) {
		t.Errorf("booked as %s", status)
	}
}
