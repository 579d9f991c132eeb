package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
