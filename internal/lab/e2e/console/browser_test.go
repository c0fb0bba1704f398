package console

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/need"
)

// The tests share one Chromium. Each has its own window, and its own port and so its own storage.
var chromium struct {
	once  sync.Once
	ctx   context.Context
	close context.CancelFunc
	err   error
}

type suite struct{ *testing.M }

func (s suite) Run() int {
	code := s.M.Run()
	if chromium.close != nil {
		chromium.close()
	}
	return code
}

func TestMain(m *testing.M) { testbed.Main(suite{m}) }

func browser(t *testing.T) context.Context {
	t.Helper()
	path := need.Browser(t)
	chromium.once.Do(func() {
		options := append(chromedp.DefaultExecAllocatorOptions[:],
			chromedp.ExecPath(path), chromedp.NoSandbox, chromedp.DisableGPU, chromedp.StartTimeout(testbed.Patience),
			chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
		allocator, closeAllocator := chromedp.NewExecAllocator(context.Background(), options...)
		ctx, closeBrowser := chromedp.NewContext(allocator)
		chromium.ctx, chromium.close = ctx, func() { closeBrowser(); closeAllocator() }
		chromium.err = chromedp.Do(ctx)
	})
	testbed.Check(t, "start Chromium", chromium.err)
	return chromium.ctx
}

// page is one window. Its test fails if a script throws or the page's policy has to refuse something.
type page struct {
	t   *testing.T
	ctx context.Context
}

// The browser logs every refusal by the edge, and tests provoke those.
var expectedLog = regexp.MustCompile(`Failed to load resource|Failed to fetch|blocked by CORS policy|frame-ancestors`)

func open(t *testing.T, url string) *page {
	t.Helper()
	ctx, closeWindow := chromedp.NewContext(browser(t), chromedp.WithNewWindow(true))
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if kind := string(message.Type); kind != "debug" && kind != "info" && !expectedLog.MatchString(message.Text) {
				t.Errorf("the browser logged: %s: %s", kind, message.Text)
			}
		}
	})
	t.Cleanup(func() { closeWindow(); listening.Wait() })
	_, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	testbed.Check(t, "focus the window", err)
	p := &page{t, ctx}
	p.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(url))
	return p
}

func run[T any](p *page, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(p.ctx, testbed.Patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func (p *page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	_, err := run(p, chromedp.Steps(steps...))
	testbed.Check(p.t, "drive the browser", err)
}

// eval returns an expression's value as text.
func (p *page) eval(expression string) string {
	p.t.Helper()
	text, err := run(p, chromedp.Evaluate[string]("(async () => String(await ("+expression+")))()", chromedp.EvalAwaitPromise))
	testbed.Check(p.t, "evaluate "+expression, err)
	return text
}

// until waits for an expression to be true, through any reload.
func (p *page) until(expression string) {
	p.t.Helper()
	reached := false
	defer func() {
		if !reached {
			text, _ := run(p, chromedp.Evaluate[string]("document.body.innerText"))
			p.t.Logf("the page says:\n%s", text)
		}
	}()
	testbed.Eventually(p.t, expression, func() bool {
		reached, _ = run(p, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		return reached
	})
}

// visible is an expression for the first visible element that matches and holds the text.
func visible(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find((e) => e.checkVisibility() && e.innerText.includes(%q))", selector, text)
}

func (p *page) sees(selector, text string) {
	p.t.Helper()
	p.until(visible(selector, text))
}

// press focuses a button or link by its label, and uses the keyboard on it.
func (p *page) press(within, label string) {
	p.t.Helper()
	element := visible(within+" :is(button, a):not(:disabled)", label)
	p.until(fmt.Sprintf("((e) => e && (e.focus(), document.activeElement === e))(%s)", element))
	p.keys("\r")
}

// keys sends each key's press and its character as one event, as a keyboard does. Sent apart, the
// character of an Enter that opens a dialog can arrive late, and press that dialog's first button.
func (p *page) keys(keys string) {
	p.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := events[0], events[len(events)-1]
		down.Text = events[1].Text
		p.do(chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
			_, pressing := chromedp.Call(ctx, input.DispatchKeyEvent, *down)
			_, releasing := chromedp.Call(ctx, input.DispatchKeyEvent, *up)
			return errors.Join(pressing, releasing)
		}))
	}
}

// centre finds the middle of a button.
func (p *page) centre(within, label string) (x, y float64) {
	p.t.Helper()
	p.sees(within+" button", label)
	_, err := fmt.Sscan(p.eval("((box) => `${box.x + box.width / 2} ${box.y + box.height / 2}`)("+visible(within+" button", label)+".getBoundingClientRect())"), &x, &y)
	testbed.Check(p.t, "find "+label, err)
	return x, y
}

// click uses the mouse. count is 2 for the second half of a double click.
func (p *page) click(x, y float64, count int64) {
	p.t.Helper()
	for _, kind := range []input.DispatchMouseEventType{input.DispatchMouseEventTypeMousePressed, input.DispatchMouseEventTypeMouseReleased} {
		_, err := chromedp.Call(p.ctx, input.DispatchMouseEvent, input.DispatchMouseEventParams{Type: kind, X: x, Y: y, Button: input.MouseButtonLeft, ClickCount: count})
		testbed.Check(p.t, "click", err)
	}
}

// refresh spares a test the wait for the page's next refresh.
func (p *page) refresh() {
	p.t.Helper()
	p.eval("dispatchEvent(new Event('refresh'))")
}

func (p *page) visit(place string) {
	p.t.Helper()
	p.eval(fmt.Sprintf("location.hash = %q", place))
}

// fill gives a field its value, as if it had been typed or chosen.
func (p *page) fill(form, field, value string) {
	p.t.Helper()
	p.until(fmt.Sprintf(`document.readyState === "complete" && ((e) => e.checkVisibility() && (e.focus(), e.value = %[3]q, e.value === %[3]q) &&
		e.dispatchEvent(new Event("change", {bubbles: true})))(document.querySelector("%[1]s [name=%[2]s]"))`, form, field, value))
}

// drawn waits until the browser has decoded a chart.
func (p *page) drawn(id string) {
	p.t.Helper()
	p.until(fmt.Sprintf("((e) => e.checkVisibility() && e.complete && e.naturalWidth > 0)(document.getElementById(%q))", id))
}

func (p *page) prefer(scheme string) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	testbed.Check(p.t, "choose a colour scheme", err)
	p.until(fmt.Sprintf("document.documentElement.dataset.theme === %q", scheme))
}
