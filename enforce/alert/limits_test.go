package alert_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/alert"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

func TestAMinutesAllowanceFromBothSides(t *testing.T) {
	for _, c := range []struct{ alerts, agents, rules, atOnce, later int }{
		{3, 1, 1, 3, 0}, {5, 1, 1, 3, 1},
		{20, 20, 1, 20, 0}, {22, 22, 1, 20, 1},
		// The first 20 go out at once, and the second round gives each group a rest.
		{100, 1, 50, 20, 50}, {102, 1, 51, 20, 51}, {104, 1, 52, 20, 51},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := new(pager)
			o := open(t, store.NewMemory(), p.sink(nil))
			defer o.Close()
			for i := range c.alerts {
				o.Raise(&alert.Alert{Kind: alert.Decision, Agent: verdict.Agent{ID: fmt.Sprint(i % c.agents)}, Rule: fmt.Sprint(i % c.rules)}, audit.Receipt{})
			}
			got, _ := p.after(time.Minute - time.Millisecond)
			assert.Len(t, got, c.atOnce, "%+v", c)
			got, count := p.after(time.Millisecond)
			assert.Len(t, got, c.atOnce+c.later, "%+v", c)
			assert.Equal(t, c.alerts, count)
		})
	}
}

func TestASinkHasTenSeconds(t *testing.T) {
	for takes, again := range map[time.Duration]bool{10*time.Second - time.Millisecond: false, 10*time.Second + time.Millisecond: true} {
		synctest.Test(t, func(t *testing.T) {
			p := new(pager)
			o := open(t, store.NewMemory(), p.sink(func(alert.Alert) error { time.Sleep(takes); return nil }))
			defer time.Sleep(time.Minute)
			defer o.Close()
			raise(o, "a")
			got, _ := p.after(time.Minute)
			assert.Equal(t, again, len(got) > 1)
		})
	}
}

func TestRetriesDoubleUpToFiveMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pauses, last := make(chan float64, 100), time.Now()
		o := open(t, store.NewMemory(), alert.Sink{Name: "down", Send: func(context.Context, alert.Alert) error {
			pauses <- time.Since(last).Seconds()
			last = time.Now()
			return errors.New("down")
		}})
		defer o.Close()
		raise(o, "a")
		for _, want := range []float64{0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300} {
			assert.InDelta(t, want, <-pauses, 0.001)
		}
	})
}

func TestAlertsAreKeptAWeekAndANewSinkGetsADays(t *testing.T) {
	const day = 24 * time.Hour
	for age, want := range map[time.Duration]struct{ sent, kept int }{
		day - time.Second: {1, 1}, day + time.Second: {0, 1}, 7*day - time.Second: {0, 1}, 7*day + time.Second: {0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, p := store.NewMemory(), new(pager)
			o := open(t, s)
			raise(o, "a")
			require.NoError(t, o.Close())
			time.Sleep(age)
			o = open(t, s, p.sink(nil))
			defer o.Close()
			sent, _ := p.after(0)
			kept, err := o.Recent(t.Context(), 10)
			require.NoError(t, err)
			assert.Len(t, sent, want.sent, age)
			assert.Len(t, kept, want.kept, age)
		})
	}
}

func TestTheLastTenThousandAlertsAreKept(t *testing.T) {
	o := open(t, store.NewMemory())
	defer o.Close()
	raised := 0
	for upTo, oldest := range []string{"0", "1"} {
		for ; raised < 10_000+upTo; raised++ { // each for other people, so that none is grouped
			o.Raise(&alert.Alert{Kind: alert.Decision, Rule: fmt.Sprint(raised), To: []string{fmt.Sprint(raised)}}, audit.Receipt{})
		}
		kept, err := o.Recent(t.Context(), 20_000)
		require.NoError(t, err)
		require.Equal(t, 10_000, len(kept)) //nolint:testifylint // Len would print them
		assert.Equal(t, oldest, kept[len(kept)-1].Rule)
	}
}

func TestTheShortestSecretOfAWebhook(t *testing.T) {
	_, err := alert.Webhook{URL: "http://localhost", Secret: strings.Repeat("s", 16)}.Sink()
	require.NoError(t, err)
	_, err = alert.Webhook{URL: "http://localhost", Secret: strings.Repeat("s", 15)}.Sink()
	assert.ErrorContains(t, err, "16 bytes")
}

func TestCloseGivesASinkTwoSeconds(t *testing.T) {
	for takes, again := range map[time.Duration]int{2*time.Second - time.Millisecond: 0, 2*time.Second + time.Millisecond: 1} {
		synctest.Test(t, func(t *testing.T) {
			s, next := store.NewMemory(), new(pager)
			o := open(t, s, new(pager).sink(func(alert.Alert) error { time.Sleep(takes); return nil }))
			raise(o, "a")
			require.NoError(t, o.Close())
			defer open(t, s, next.sink(nil)).Close()
			got, _ := next.after(time.Minute)
			assert.Len(t, got, again)
		})
	}
}
