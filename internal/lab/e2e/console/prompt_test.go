package console

import (
	"net/http"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestPromptBoxStreamsAndStops(t *testing.T) {
	t.Parallel()
	browser(t)
	provider := testbed.NewProvider(t)
	sluice := testbed.Serve(t, "providers: {main: {base_url: '"+provider.URL+"/v1', models: {large: {price: {input: 0, output: 1.5}}}}}\nmodels: {smart: [{provider: main, model: large}]}")
	p := open(t, sluice.URL+"/#prompt")
	p.until("document.querySelector('[name=model]').value === 'smart'")
	p.fill("#prompt-form", "priority", "high")
	p.fill("#prompt-form", "tenant", "żółw")
	p.fill("#prompt-form", "text", "")
	p.keys("page 2?") // digits and question marks are shortcuts elsewhere
	p.press("#prompt-form", "Send")

	call := provider.Next()
	if call.Prompt != "page 2?" {
		t.Errorf("the prompt is %q", call.Prompt)
	}
	call.Token("<b>one</b>")
	p.sees("#answer", "<b>one</b>")
	call.Reply(" two")
	p.sees("#answer", "<b>one</b> two")
	p.sees("#answer-facts", "Provider\nmain\nModel\nlarge")
	p.sees("#answer-facts", " in, 2 out")
	p.sees("#answer-facts", "Cost\n$0.000003")
	p.sees("#answer-steps li", "200")
	row := sluice.Client().Usage(1, "tenant", "feature", "priority")[0]
	if got := *row.Tenant + " " + *row.Feature + " " + *row.Priority; got != "żółw console high" {
		t.Errorf("the call is booked under %q", got)
	}

	p.press("#prompt-form", "Send")
	call = provider.Next()
	p.press("#prompt-form", "Stop")
	testbed.Receive(t, "the provider's call to be dropped", call.Done)
	p.sees("#answer-state", "Stopped")

	p.press("#prompt-form", "Send")
	provider.Next().Status(http.StatusBadRequest, nil, `{"error": {"message": "not like that"}}`)
	p.sees("#answer-state.bad-text", "Not like that")
	p.sees("#answer-steps li", "It refused the request")

	p.fill("#prompt-form", "model", "absent")
	p.press("#prompt-form", "Send")
	p.sees("#answer-state.bad-text", "absent")
}
