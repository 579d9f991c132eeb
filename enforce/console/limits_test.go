package console_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/alert"
	"github.com/stilegate/stilegate/verdict"
)

func TestTheInboxHasFiftyRowsAPage(t *testing.T) {
	s := newSite(t)
	token := s.signIn(nil)
	for n := range 50 {
		s.pay(fmt.Sprintf(`{"n": %d}`, n))
	}
	assert.NotContains(t, s.ask("GET", "view/inbox", token).Body.String(), "after=")
	s.pay(`{}`)
	assert.Contains(t, s.ask("GET", "view/inbox", token).Body.String(), "after=")
}

func TestTheSearchReadsArgumentsOfUpTo4KiB(t *testing.T) {
	s := newSite(t)
	holding := func(size int) string {
		return s.pay(`{"a":"needle` + strings.Repeat("x", size-len(`{"a":"needle"}`)) + `"}`)
	}
	fits, tooLong := holding(4<<10), holding(4<<10+1)
	page := s.ask("GET", "view/inbox?q=needle", s.signIn(nil)).Body.String()
	assert.Contains(t, page, fits)
	assert.NotContains(t, page, tooLong)
}

func TestAFilterLooksThroughAQuarterOfAMillionEntries(t *testing.T) {
	s := newSite(t)
	token := s.signIn(nil)
	log := func(n int, agent string) {
		s.log(n, agent)
		require.NoError(t, s.Log().Sync(t.Context()))
	}
	log(1, "rare")
	log(250_000-1, "clerk")
	assert.Contains(t, s.ask("GET", "view/decisions?agent=rare", token).Body.String(), "decision?index=")
	log(1, "clerk")
	page := s.ask("GET", "view/decisions?agent=rare", token)
	assert.NotContains(t, page.Body.String(), "decision?index=")
	further := s.find(page, `id="older" class="more" href="#([^"]+)"`)
	assert.Contains(t, s.ask("GET", "view/"+further, token).Body.String(), "decision?index=")
}

func TestAReasonForAFreezeHas2000Bytes(t *testing.T) {
	s := newSite(t)
	token := s.signIn(nil)
	for size, want := range map[int]int{2000: 200, 2001: 400} {
		assert.Equal(t, want, s.ask("POST", "act/freeze?extent=fleet&reason="+strings.Repeat("x", size), token).Code)
	}
}

func TestTheAlertsAreTheLastHundred(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := siteInMemory(t)
		for n := range 101 {
			s.Alerts().Raise(&alert.Alert{Kind: alert.Decision, Severity: verdict.High, Rule: fmt.Sprintf("rule-%03d", n)}, audit.Receipt{})
			time.Sleep(time.Minute)
		}
		page := s.ask("GET", "view/alerts", s.signIn(nil)).Body.String()
		assert.Contains(t, page, "rule-001")
		assert.NotContains(t, page, "rule-000")
	})
}
