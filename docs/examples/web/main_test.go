package main

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/need"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestPageStreamsOneJobsAnswerThroughAReloadWithoutTheKey(t *testing.T) {
	t.Parallel()
	const key = "the-back-ends-key"
	chromium := need.Browser(t)
	provider, site := testbed.NewProvider(t), httptest.NewUnstartedServer(nil)
	config, err := os.ReadFile("sluice.yaml")
	testbed.Check(t, "read the configuration", err)
	moved := strings.NewReplacer("http://127.0.0.1:8000", provider.URL, "127.0.0.1:3000", site.Listener.Addr().String())
	sluice := testbed.Serve(t, moved.Replace(string(config)), testbed.Env("SLUICE_KEY="+key))
	backEnd := newSite(sluice.URL, key)
	site.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		backEnd.ServeHTTP(reply, r)
		var whole bytes.Buffer
		if err := reply.Header().Write(&whole); err != nil || strings.Contains(whole.String()+reply.Body.String(), key) {
			t.Errorf("the reply to %s holds the key", r.URL)
		}
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	})
	site.Start()
	defer site.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 2*testbed.Patience)
	defer cancel()
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.NoSandbox, chromedp.WSURLReadTimeout(testbed.Patience),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	defer cancel()
	ctx, cancel = chromedp.NewContext(ctx)
	defer cancel()
	expect := func(selector, want string) {
		t.Helper()
		testbed.Eventually(t, selector+" to show "+want, func() bool {
			got, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("document.querySelector('"+selector+"').textContent"))
			return got == want
		})
	}
	send := chromedp.Click(chromedp.CSS("button"))

	testbed.Check(t, "fill in the page", chromedp.Do(ctx,
		chromedp.Navigate(site.URL),
		chromedp.SendKeys(chromedp.CSS("[name=web]"), `"Win" {{security}}`),
		chromedp.SendKeys(chromedp.CSS("[name=security]"), "no TLS"),
		send, send))
	call := provider.Next()
	if want := "Is this page safe?\nIts text: \"Win\" {{security}}\nIts security report: no TLS"; call.Prompt != want {
		t.Errorf("the prompt is %q, want %q", call.Prompt, want)
	}
	expect("ol", "CORE_READY")
	call.Token("<b>No")
	expect("output", "<b>No")

	testbed.Check(t, "reload in mid-answer", chromedp.Do(ctx, chromedp.Reload()))
	expect("output", "<b>No")
	call.Reply(".</b>")
	expect("output", "<b>No.</b>")
	expect("ol", "CORE_READYAI_READY")

	_, err = chromedp.Run(ctx, chromedp.Evaluate[string](`document.querySelector("ol").textContent = ""`))
	testbed.Check(t, "clear the steps", err)
	testbed.Check(t, "send the same texts again", chromedp.Do(ctx, send))
	expect("ol", "CORE_READYAI_READY")
	expect("output", "<b>No.</b>")
	if jobs := sluice.Client().Key(key).Get("/v1/jobs").Get("data.#").Int(); jobs != 1 {
		t.Errorf("the page made %d jobs", jobs)
	}
}
