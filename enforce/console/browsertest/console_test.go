package browsertest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDecidingByKeyboard(t *testing.T) {
	d := newDesk(t)
	d.work()
	b, link := newBrowser(t), d.link()

	// A preview that runs the page's script leaves the link good.
	b.do(chromedp.Navigate(link))
	b.sees("#enter", "finance-lead")
	b.do(chromedp.Navigate("about:blank"))
	b.signIn(link)
	assert.NotContains(t, eval[string](b, "location.href"), "link=")

	b.sees("#args mark", "U+202E")
	b.sees(".marks", "invisible")
	b.reads()
	b.press("a\r")
	b.isTold("Approved refund")
	b.sees(".call h2", "send_email")
	b.sees("#args", "Café order")
	b.sees("#args", "<img src=x")
	require.NoError(t, d.call("support-1", "refund", refund))

	// News must not take away what is being typed.
	b.press("rNot to a")
	require.Error(t, d.call("support-4", "send_email", `{"to": "late"}`))
	b.sees("#calls", "support-4")
	b.reads()
	b.press(" customer.\r")
	b.isTold("Rejected send_email")
	assert.ErrorContains(t, d.call("support-2", "send_email", email), "Rejected by finance-lead. Not to a customer.")

	b.sees("#args", "C-18")
	b.press("j")
	b.sees("#args", "late")
	held, err := d.Inbox().List(t.Context(), "", 0)
	require.NoError(t, err)
	_, err = d.Inbox().Reject(t.Context(), held[1].ID, d.keys[2], "")
	require.NoError(t, err)
	b.sees("#standing", "rejected by risk-officer")
	assert.False(t, eval[bool](b, `document.getElementById("approve").checkVisibility()`))

	b.press("2")
	b.sees("#feed", "[masked]")
	b.press("/support-9\r")
	b.sees(".empty", "No such decisions")
	require.NoError(t, d.call("support-8", "search", `{}`))
	require.NoError(t, d.call("support-9", "search", `{"for": "lamps"}`))
	b.sees("#feed", "lamps")
	assert.Equal(t, 1, eval[int](b, `document.getElementById("feed").childElementCount`))

	b.click("#to-frozen")
	b.click("#whom")
	b.press("support-9\r")
	b.sees("#freezes", "by finance-lead")
	assert.ErrorContains(t, d.call("support-9", "search", `{}`), "frozen")
	b.click("#freezes summary")
	b.click("#freezes button")
	b.isTold("Lifted")
	assert.NoError(t, d.call("support-9", "search", `{}`))
	assert.Zero(t, eval[int](b, "violations"))

	b.click(".me button")
	b.sees("#command", "stilegate login --url "+d.server.URL+"/ops/gate/")
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(link))
	b.sees("#why", "has been used")
}

func TestEveryViewFits(t *testing.T) {
	d := newDesk(t)
	d.work()
	for name, look := range map[string]struct {
		width, height int64
		scheme        int // as Blink counts: 0 is dark
	}{"desktop": {1200, 760, 1}, "phone": {360, 740, 0}} {
		t.Run(name, func(t *testing.T) {
			b := newBrowser(t, chromedp.Flag("blink-settings", fmt.Sprint("preferredColorScheme=", look.scheme)))
			b.do(chromedp.EmulateViewport(look.width, look.height))
			b.signIn(d.link())
			for i, step := range []struct{ click, selector, text string }{
				{"#to-inbox", "#calls", "send_email"},
				{"#calls .row", ".opened #standing", "a person in finance"},
				{"#to-decisions", "#feed", "refund-ceiling"},
				{"#feed .row", ".facts", "support-3"},
				{"#to-alerts", "#alerts", "refund-ceiling"},
				{"#to-budgets", ".bar.spent", "Nothing left"},
				{"#to-frozen", "#freezes", "crawler-7"},
				{"#to-versions", "#versions", "auditor"},
				{"#version-2", ".args", "outgoing-mail"},
				{"#replay", "main", "would have gone otherwise"},
			} {
				b.click(step.click)
				b.sees(step.selector, step.text)
				b.shoot(fmt.Sprint(name, "-", i))
				assert.LessOrEqual(t, eval[int64](b, "document.documentElement.scrollWidth"), look.width, step.click)
			}
			assert.Zero(t, eval[int](b, "violations"))
		})
	}
}

func TestLargeArgumentsLieAboveTheButton(t *testing.T) {
	d := newDesk(t)
	args := `{"body": "` + strings.Repeat(`A line of a long letter.\n`, 80_000) + `", "bcc": "the-end@example.com"}`
	require.Error(t, d.call("support-1", "send_email", args))
	b := newBrowser(t)
	b.signIn(d.link())
	b.click("#calls .row")
	b.sees(".opened #args", "the-end@example.com")
	assert.Equal(t, 80_000, eval[int](b, `document.getElementById("args").textContent.split("letter.").length - 1`))
	assert.True(t, eval[bool](b, `document.querySelector("#args dd:last-child").getBoundingClientRect().bottom < document.getElementById("approve").getBoundingClientRect().top`))
	b.reads()
	b.press("a\r")
	b.isTold("Approved")
	assert.NoError(t, d.call("support-1", "send_email", args))
}
