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
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/console"
	"github.com/stilegate/stilegate/internal/persontest"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
)

func TestLinksAndSessionsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key, state := persontest.Key(t), store.NewMemory()
		defer state.Close()
		gate, err := enforce.Open(t.Context(), enforce.Config{Policy: listing(t, key), Store: state, Log: audit.Memory(), Secret: make([]byte, 32)})
		require.NoError(t, err)
		defer gate.Close()
		s := &site{Gate: gate, t: t, handler: console.New(gate, console.Config{})}

		timely, late := s.link(key), s.link(key)
		time.Sleep(console.LinkLife - time.Second)
		token := s.find(s.ask("POST", "signin", timely), `data-token="(\w+)"`)
		time.Sleep(time.Second)
		assert.Equal(t, 401, s.ask("GET", "signin", late).Code)
		assert.Equal(t, 401, s.ask("POST", "signin", late).Code)

		time.Sleep(console.SessionLife - 2*time.Second)
		require.Equal(t, 200, s.ask("POST", "act/freeze?extent=fleet", token).Code)
		lift := s.find(s.ask("GET", "view/frozen", token), `action="(act/lift[^"]+)"`)
		assert.Equal(t, 200, s.ask("POST", lift, token).Code, "the deputy signs to the last")
		time.Sleep(time.Second)
		assert.Equal(t, 401, s.ask("GET", "view/inbox", token).Code)
	})
}

func TestRenamingThePolicySignsRemovedPeopleOut(t *testing.T) {
	s, stays, leaves := newSite(t), persontest.Key(t), persontest.Key(t)
	require.NoError(t, s.SetPolicy(t.Context(), listing(t, stays, leaves)))
	kept, lost := s.signIn(stays), s.signIn(leaves)
	renamed, err := policy.Compile([]byte(strings.Replace(listing(t, stays).Source(), "name: test", "name: renamed", 1)))
	require.NoError(t, err)
	require.NoError(t, s.SetPolicy(t.Context(), renamed))
	assert.Equal(t, 200, s.ask("GET", "view/inbox", kept).Code)
	assert.Equal(t, 401, s.ask("GET", "view/inbox", lost).Code)
	_, err = console.Link(t.Context(), s.Gate, leaves, "http://localhost")
	assert.Error(t, err)
}

func TestStrangersAreLimitedWhateverTheySendAndKeepNobodyOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := siteInMemory(t)
		for i := range 200 {
			require.Equal(t, 401, s.ask("GET", "view/inbox", fmt.Sprint("guess", i)).Code)
		}
		refusal := s.ask("GET", "view/inbox", "another guess")
		assert.Equal(t, 429, refusal.Code)
		assert.Contains(t, refusal.Body.String(), "200 requests a second")
		assert.Equal(t, 200, s.ask("GET", "", "").Code)
		assert.Equal(t, 200, s.ask("GET", "view/inbox", s.signIn(nil)).Code)
	})
}
