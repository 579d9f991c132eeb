package browsertest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

const patient = 2 * time.Minute

type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T, options ...chromedp.ExecAllocatorOption) *browser {
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("needs chromium")
	}
	require.NoError(t, err)
	options = append(options, chromedp.DefaultExecAllocatorOptions[:]...)
	options = append(options, chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patient),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 4*patient)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := &browser{t, ctx}
	b.do(chromedp.EmulateViewport(1200, 760))
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

func eval[T any](b *browser, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	require.NoError(b.t, err)
	return value
}

// awaits waits until the page has no request under way, and the script gives a value that is true.
func (b *browser) awaits(script string) {
	b.t.Helper()
	for end := time.Now().Add(patient); !eval[bool](b, `!document.querySelector("[aria-busy=true]") && !!(`+script+`)`); time.Sleep(30 * time.Millisecond) {
		if time.Now().After(end) {
			b.t.Fatalf("no %s in:\n%.3000s", script, eval[string](b, "document.body.innerText"))
		}
	}
}

// sees waits until a visible element holds the text.
func (b *browser) sees(selector, text string) {
	b.t.Helper()
	b.awaits(fmt.Sprintf(`[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.textContent.includes(%q))`, selector, text))
}

// isTold waits until the latest toast has held the text, since one may go before it is looked for.
func (b *browser) isTold(text string) {
	b.t.Helper()
	b.awaits(fmt.Sprintf(`told.includes(%q)`, text))
}

// click aims at a place and not at a node, which news may replace with its like.
func (b *browser) click(selector string) {
	b.t.Helper()
	element := fmt.Sprintf(`document.querySelector(%q)`, selector)
	b.awaits(element + `?.checkVisibility()`)
	at := eval[[2]float64](b, `{
		const e = `+element+`;
		e.scrollIntoView({block: "center", inline: "center"});
		const r = e.getBoundingClientRect();
		[r.x + r.width / 2, r.y + r.height / 2]
	}`)
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

func (b *browser) press(keys string) {
	b.t.Helper()
	for _, r := range keys {
		// A keyboard's character comes with its keydown, which a page can cancel.
		// chromedp sends it as an event of its own.
		b.do(chromedp.KeyEvent(string(r), func(p *input.DispatchKeyEventParams) {
			switch p.Type {
			case input.DispatchKeyEventTypeKeyDown:
				p.Text = string(r)
			case input.DispatchKeyEventTypeChar:
				p.Type, p.Text = input.DispatchKeyEventTypeKeyUp, ""
			}
		}))
	}
}

// reads waits for as long as the page takes no decision on a call that has just come up.
func (b *browser) reads() { time.Sleep(550 * time.Millisecond) }

func (b *browser) signIn(link string) {
	b.t.Helper()
	b.do(chromedp.Navigate(link))
	b.sees("#enter", "Continue as finance-lead")
	eval[int](b, `window.violations = 0; addEventListener("securitypolicyviolation", () => violations++); addEventListener("error", () => violations++); 0`)
	eval[int](b, `window.told = ""; new MutationObserver(() => { if (toast.textContent && toast.checkVisibility()) told = toast.textContent }).observe(toast, {childList: true}); 0`)
	b.press("\r")
	b.sees("h1", "Inbox")
}

// shoot saves a picture of the page in the folder that SCREENSHOTS names.
func (b *browser) shoot(name string) {
	if dir := os.Getenv("SCREENSHOTS"); dir != "" {
		png, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		require.NoError(b.t, err)
		require.NoError(b.t, os.WriteFile(filepath.Join(dir, name+".png"), png, 0o600))
	}
}
