package identity

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/quagmt/udecimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

var ctx = context.Background()

// A fleet is two processes that share a store and a clock.
type fleet struct {
	testing.TB
	store       store.Store
	now         time.Time
	here, there *Authority
}

type storeAt struct {
	store.Store
	now *time.Time
}

func (s storeAt) Now() time.Time { return *s.now }

func newFleet(t testing.TB) *fleet {
	f := &fleet{TB: t, store: store.NewMemory(), now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)}
	f.here, f.there = f.open(Options{}), f.open(Options{})
	return f
}

func (f *fleet) open(o Options) *Authority {
	o.Secret = [32]byte{1}
	a := must(Open(ctx, storeAt{f.store, &f.now}, o))
	f.Cleanup(a.Close)
	return a
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// token returns the grant's own signed chain, with which its results end.
func (g *Grant) token(ctx context.Context) (string, error) {
	c, err := g.fresh(ctx)
	if err != nil {
		return "", err
	}
	return c.whole, nil
}

func tools(names ...string) *verdict.Matcher {
	return must(verdict.Scope{Tools: names, Delegates: []string{"worker"}}.Compile())
}

func shares(amount string) map[string]verdict.Amount {
	return map[string]verdict.Amount{"tokens": udecimal.MustParse(amount)}
}

func (f *fleet) planner() *Grant {
	return must(f.here.Issue(ctx, Link{
		Agent: "planner-1", Role: "planner", Level: 2, Session: "p", Task: "t", Scope: tools("search", "get_*"), PassesOn: tools("draft"),
	}, nil))
}

func worker(n int) Link {
	return Link{Agent: fmt.Sprint("worker-", n), Role: "worker", Scope: tools("search")}
}

func (f *fleet) accept(token, session string) *Grant {
	g, _, err := f.there.Accept(ctx, Claim{Token: token, Session: session})
	require.NoError(f, err)
	return g
}

// chain hands work down from a planner, and returns each grant and the last token, not yet accepted.
func (f *fleet) chain(links int) (grants []*Grant, token string) {
	grants = []*Grant{f.planner()}
	token = must(grants[0].token(ctx))
	for n := 1; n < links; n++ {
		if n > 1 {
			grants = append(grants, f.accept(token, fmt.Sprint("s", n-1)))
		}
		token = must(grants[n-1].Handoff(ctx, worker(n), Parcel{}))
	}
	return grants, token
}

func (f *fleet) verifier() *Verifier {
	var keys []PublicKey
	for _, k := range must(f.here.Keys(ctx)) {
		keys = append(keys, k.Key)
	}
	return NewVerifier(keys...)
}

func TestHandoffAndResult(t *testing.T) {
	f, key := newFleet(t), GenerateKey()
	planner, l := f.planner(), worker(1)
	l.Key, l.Shares = key.PublicKey(), shares("0.5")
	token := must(planner.Handoff(ctx, l, Parcel{[]byte("look it up"), []byte("private facts")}))

	c := must(f.verifier().Verify("\ufeff"+token+"\r\n", f.now))
	assert.Equal(t, "p", c.Links()[0].Session)
	assert.Equal(t, "t", c.Holder().Task)
	assert.Equal(t, shares("0.5"), c.Holder().Shares)

	claim := func(session, message string, key *PrivateKey) (*Grant, []byte, error) {
		c := Claim{Token: token, Message: []byte(message), Session: session}
		if key != nil {
			c.Key = key
		}
		return f.there.Accept(ctx, c)
	}
	_, _, err := claim("w", "look it up", nil)
	require.ErrorIs(t, err, errHolder)
	_, _, err = claim("w", "look it up", &PrivateKey{public: key.public, secret: GenerateKey().secret})
	require.ErrorIs(t, err, errHolder, "a signer that only claims the key")
	_, _, err = claim("w", "pay it out", key)
	require.ErrorIs(t, err, errInvalid)
	g, baggage, err := claim("w", "look it up", key)
	require.NoError(t, err)
	assert.Equal(t, "private facts", string(baggage))
	_, _, err = claim("x", "look it up", key)
	require.ErrorIs(t, err, errUsed)
	_, _, err = claim("w", "look it up", key)
	require.NoError(t, err, "the same session, after a crash")

	f.now = f.now.Add(5 * time.Hour)
	receipt := must(g.Result(ctx, Parcel{[]byte("found"), []byte("labels")}))
	f.now = f.now.Add(5 * time.Hour)
	from, baggage, err := planner.Receive(ctx, receipt, []byte("found"))
	require.NoError(t, err)
	assert.Equal(t, "worker-1 labels", from.Agent+" "+string(baggage))
	_, _, err = planner.Receive(ctx, receipt, []byte("lost"))
	require.ErrorIs(t, err, errInvalid)
	_, _, err = f.planner().Receive(ctx, receipt, []byte("found"))
	require.ErrorIs(t, err, errHolder)
	for i := range receipt {
		_, _, err = planner.Receive(ctx, receipt[:i]+string(receipt[i]^1)+receipt[i+1:], []byte("found"))
		require.ErrorIs(t, err, errInvalid, i)
	}
}

func TestOneOfManyRacingClaimsWins(t *testing.T) {
	f := newFleet(t)
	_, token := f.chain(2)
	var won atomic.Int32
	var wg sync.WaitGroup
	for i := range 16 {
		wg.Go(func() {
			if _, _, err := []*Authority{f.here, f.there}[i%2].Accept(ctx, Claim{Token: token, Session: fmt.Sprint(i)}); err == nil {
				won.Add(1)
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, 1, won.Load())
}

func TestOnlyAHandoffStartsASession(t *testing.T) {
	f := newFleet(t)
	planner := f.planner()
	for _, g := range []*Grant{planner, must(planner.Delegate(ctx, worker(1), nil))} {
		_, _, err := f.there.Accept(ctx, Claim{Token: must(g.token(ctx)), Session: "x"})
		require.ErrorContains(t, err, "no handoff")
	}
	invited := f.accept(must(f.here.Invite(ctx, worker(1), Parcel{})), "w")
	assert.Equal(t, "w", f.accept(must(invited.Handoff(ctx, worker(2), Parcel{})), "x").Links()[0].Session)
}

func TestWideningIsRefusedWhenMadeAndWhenReceived(t *testing.T) {
	f := newFleet(t)
	first := worker(1)
	first.Level, first.Shares, first.Depth, first.Until = 1, shares("10"), 4, f.now.Add(time.Minute)
	second := worker(2)
	second.Level = 1
	sender := must(must(f.planner().Delegate(ctx, first, nil)).Delegate(ctx, second, nil))
	with := func(s verdict.Scope) func(*Link) { return func(l *Link) { l.Scope = must(s.Compile()) } }
	for want, widen := range map[string]func(*Link){
		`tools "draft"`:              with(verdict.Scope{Tools: []string{"search", "draft"}}),
		`hosts "a.example"`:          with(verdict.Scope{Hosts: []string{"a.example"}}),
		`read "/x"`:                  with(verdict.Scope{Read: []string{"/x"}}),
		`write "/x"`:                 with(verdict.Scope{Write: []string{"/x"}}),
		`commands "ls"`:              with(verdict.Scope{Commands: []string{"ls"}}),
		`env "HOME"`:                 with(verdict.Scope{Env: []string{"HOME"}}),
		`tools "pay"`:                func(l *Link) { l.PassesOn = tools("pay") },
		`delegate to role "admin"`:   func(l *Link) { l.Role = "admin" },
		"level 2 is above":           func(l *Link) { l.Level = 2 },
		"depth 3 is more":            func(l *Link) { l.Depth = 3 },
		"outlast":                    func(l *Link) { l.Until = f.now.Add(time.Hour) },
		`10.01 of budget "tokens" i`: func(l *Link) { l.Shares = shares("10.01") },
	} {
		l := worker(3)
		l.ID = "forged"
		widen(&l)
		_, delegated := sender.Delegate(ctx, l, nil)
		_, made := sender.Handoff(ctx, l, Parcel{})
		_, received := f.verifier().Verify(forge(sender, l, func(*statement) {}), f.now)
		for _, err := range []error{delegated, made, received} {
			require.ErrorIs(t, err, ErrWidens, want)
			require.ErrorContains(t, err, want)
		}
	}
	for want, widen := range map[string]func(*statement){
		"no bound":        func(s *statement) { s.Scope = nil },
		"outlast":         func(s *statement) { s.Until = time.Time{} },
		"expires later":   func(s *statement) { s.expires = s.expires.Add(time.Second) },
		"another session": func(s *statement) { s.from = "other" },
		"bad signature":   func(s *statement) { s.kind = kindGrant },
		"negative":        func(s *statement) { s.Shares = shares("-1") },
	} {
		_, err := f.verifier().Verify(forge(sender, worker(3), widen), f.now)
		require.ErrorContains(t, err, want)
	}

	last := worker(3)
	last.Depth = 1
	_, err := must(sender.Delegate(ctx, last, nil)).Delegate(ctx, worker(4), nil)
	require.ErrorContains(t, err, "may not hand work on")
}

// forge signs a link with the sender's key, without the sender's checks.
func forge(sender *Grant, l Link, change func(*statement)) string {
	c := must(sender.fresh(ctx))
	own := sender.links[len(sender.links)-1]
	l.ID = "forged"
	l.follow(&own)
	s := statement{kind: kindHandoff, expires: c.Expires(), Link: l, from: own.Session}
	change(&s)
	_, token, err := sender.authority.sign(c.Chain, c.signer, s)
	return must(token, err)
}

func TestSenderCannotNameAnotherSession(t *testing.T) {
	f := newFleet(t)
	grants, _ := f.chain(3)
	token := forge(grants[1], worker(2), func(s *statement) {
		s.from, s.Key, s.seal.message = "rich", must(f.here.AgentKey(ctx, "worker-2")), messageHash(s.ID, nil)
	})
	_, _, err := f.there.Accept(ctx, Claim{Token: token, Session: "x"})
	require.ErrorContains(t, err, "had not accepted")
}

func TestGreatestDepth(t *testing.T) {
	f := newFleet(t)
	_, token := f.chain(MaxDepth)
	assert.Len(t, must(f.verifier().Verify(token, f.now)).Links(), MaxDepth)
	_, err := f.accept(token, "last").Handoff(ctx, worker(0), Parcel{})
	require.ErrorIs(t, err, ErrWidens)
}
