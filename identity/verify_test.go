package identity

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cloudflare/circl/sign/ed25519"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/verdict"
)

func TestNoChangedTokenIsAccepted(t *testing.T) {
	f := newFleet(t)
	_, token := f.chain(3)
	warm := f.verifier()
	must(warm.Verify(token, f.now))
	refused := func(changed string) {
		_, err := warm.Verify(changed, f.now)
		require.ErrorIs(t, err, errInvalid, changed)
	}
	for i := range token {
		for bit := range 8 {
			refused(token[:i] + string([]byte{token[i] ^ 1<<bit}) + token[i+1:])
		}
		refused(token[:i] + token[i+1:])
		if i > 0 {
			refused(token[:i] + "\n" + token[i:])
		}
	}
	refused(token + ".")
	refused(token + "=")
	refused(token + strings.Repeat("A", MaxToken))
}

// Every sequence of up to four links from two chains.
func TestNoRearrangedTokenIsAccepted(t *testing.T) {
	f := newFleet(t)
	_, one := f.chain(3)
	_, other := f.chain(3)
	oneLinks, oneClosing, _ := strings.Cut(one, closingMark)
	otherLinks, otherClosing, _ := strings.Cut(other, closingMark)
	head, _, _ := strings.Cut(one, ".")
	links := slices.Concat(strings.Split(oneLinks, ".")[1:], strings.Split(otherLinks, ".")[1:])
	var try func(token string, n int)
	try = func(token string, n int) {
		for _, end := range []string{"", closingMark + oneClosing, closingMark + otherClosing} {
			_, err := f.there.Verify(ctx, token+end)
			require.Equal(t, token+end == one || token+end == other, err == nil, token+end)
		}
		for i := 0; n > 0 && i < len(links); i++ {
			try(token+"."+links[i], n-1)
		}
	}
	try(head, 4)
}

func TestSignaturesKeepToTheirPurpose(t *testing.T) {
	key := GenerateKey()
	all := []purpose{forGrant, forHandoff, forResult, forProof}
	for _, made := range all {
		for _, used := range all {
			_, ok := used.open(key.public, digest{}, must(made.sign(key, digest{}, []byte("x"))))
			assert.Equal(t, made == used, ok)
		}
	}
}

func TestSeenChainsAreSharedAndBounded(t *testing.T) {
	f := newFleet(t)
	grants, token := f.chain(3)
	v := f.verifier()
	before := must(v.Verify(must(grants[1].token(ctx)), f.now))
	assert.Same(t, before, must(v.Verify(token, f.now)).before)
	assert.Zero(t, testing.AllocsPerRun(1000, func() { must(v.Verify(token, f.now)) }))

	for i := range 2 * maxSeen {
		v.seen.add(&Chain{token: fmt.Sprint(i)})
	}
	assert.Equal(t, maxSeen, v.seen.chains.Len())
	for i := range 20 {
		v.seen.add(&Chain{token: fmt.Sprint(i, strings.Repeat("x", MaxToken))})
	}
	assert.Equal(t, 7, v.seen.chains.Len())
}

func TestLargestToken(t *testing.T) {
	f := newFleet(t)
	invite := func(bytes int) (string, error) {
		var names []string
		for name := range slices.Chunk(make([]byte, bytes), 4000) {
			names = append(names, fmt.Sprintf("%0*d", len(name), len(names)))
		}
		return f.here.Invite(ctx, Link{Agent: "a", Scope: tools(names...)}, Parcel{})
	}
	token := must(invite(MaxToken*3/4 - 1000))
	assert.Greater(t, len(token), MaxToken-1000)
	must(f.there.Verify(ctx, token))
	assert.LessOrEqual(t, len(must(f.accept(token, "s").Result(ctx, Parcel{}))), MaxToken)

	_, err := invite(MaxToken*3/4 - 700)
	require.ErrorContains(t, err, "more than 1048320 bytes")
	_, err = f.there.Verify(ctx, token+strings.Repeat("a", MaxToken+1-len(token)))
	require.ErrorContains(t, err, "at most 1048576 bytes")

	must(f.here.Invite(ctx, Link{Agent: strings.Repeat("a", 0xffff)}, Parcel{}))
	_, err = f.here.Invite(ctx, Link{Agent: strings.Repeat("a", 0x10000)}, Parcel{})
	require.ErrorContains(t, err, "65,535")
}

func TestVectors(t *testing.T) {
	f := newFleet(t)
	seed := func(b byte) *PrivateKey { return keyFromSeed(slices.Repeat([]byte{b}, 32)) }
	a := f.open(Options{Signer: seed(1)})
	planner := must(a.Issue(ctx, Link{
		ID: "g1", Agent: "planner-1", Role: "planner", Level: 2, Session: "p", Task: "t", Scope: tools("search"), PassesOn: tools("draft"),
	}, seed(2)))
	token := must(planner.Handoff(ctx, Link{
		ID: "h1", Agent: "worker-1", Role: "worker", Level: 1, Key: seed(3).public, Depth: 1, Shares: shares("1000"),
		Scope: must(verdict.Scope{Tools: []string{"draft"}}.Compile()),
	}, Parcel{Message: []byte("write it")}))
	g, _, err := a.Accept(ctx, Claim{Token: token, Message: []byte("write it"), Session: "w", Key: seed(3)})
	require.NoError(t, err)
	result, _, _ := strings.Cut(must(g.Result(ctx, Parcel{Message: []byte("done")})), ".")

	doc := regexp.MustCompile(`\s`).ReplaceAllString(string(must(os.ReadFile("../docs/token-format.md"))), "")
	for _, want := range []string{seed(1).String(), seed(2).String(), seed(3).String(), token, result} {
		if !strings.Contains(doc, want) {
			t.Errorf("the page lacks %s", want)
		}
	}
}

// FuzzToken tries text as a token, and as the body of a link that its sender really signed.
func FuzzToken(fuzz *testing.F) {
	f := newFleet(fuzz)
	sender := must(f.here.Issue(ctx, Link{ID: "g", Agent: "a", Scope: tools("search", "get_*"), Shares: shares("5")}, nil))
	c := must(sender.fresh(ctx))
	l := worker(1)
	l.Shares = shares("1.5")
	token, v := forge(sender, l, func(*statement) {}), f.verifier()
	_, closing, _ := strings.Cut(token, closingMark)
	fuzz.Add([]byte(token))
	fuzz.Add(must(must(v.Verify(token, f.now)).last.encode()))
	fuzz.Fuzz(func(t *testing.T, data []byte) {
		if _, err := v.Verify(string(data), f.now); err == nil {
			require.Contains(t, []string{c.whole, token}, trim(string(data)))
		}
		if _, ok := decodeStatement(data, nil); !ok {
			return
		}
		got, err := v.Verify(c.token+"."+base64url.EncodeToString(must(forHandoff.sign(c.signer, c.hash, data)))+closingMark+closing, f.now)
		if err == nil {
			holder := got.Holder()
			require.False(t, holder.Offer().Tool("pay"))
			require.Less(t, holder.Depth, MaxDepth)
			require.LessOrEqual(t, holder.Shares["tokens"].Cmp(shares("5")["tokens"]), 0)
		}
	})
}

func FuzzResult(fuzz *testing.F) {
	f := newFleet(fuzz)
	planner := f.planner()
	receipt := must(f.accept(must(planner.Handoff(ctx, worker(1), Parcel{})), "w").Result(ctx, Parcel{Baggage: []byte("labels")}))
	// Each process that fuzzes has a receipt of its own, so an input is an edit.
	fuzz.Add(uint16(0), uint8(0), "\ufeff")
	fuzz.Add(uint16(9), uint8(1), "A")
	fuzz.Fuzz(func(t *testing.T, at uint16, drop uint8, insert string) {
		i := min(int(at), len(receipt))
		edited := receipt[:i] + insert + receipt[min(i+int(drop), len(receipt)):]
		_, _, err := planner.Receive(ctx, edited, nil)
		require.Equal(t, trim(edited) == receipt, err == nil)
	})
}

// everydayChain returns a token in which each link drops a tool.
func (f *fleet) everydayChain(links int) string {
	s := verdict.Scope{
		Tools: strings.Fields("search get_order read_customer refund send_email draft book cancel list_*"),
		Hosts: []string{"api.example.com", "*.docs.example.com"}, Read: []string{"/srv/data/**"}, Write: []string{"/srv/out/**"},
		Delegates: []string{"worker"},
	}
	g := must(f.here.Issue(ctx, Link{Agent: "planner-1", Scope: must(s.Compile())}, nil))
	token := must(g.token(ctx))
	for n := 1; n < links; n++ {
		l := worker(n)
		s.Tools = s.Tools[1:]
		l.Scope = must(s.Compile())
		token = must(g.Handoff(ctx, l, Parcel{}))
		g = f.accept(token, fmt.Sprint(n))
	}
	return token
}

func BenchmarkVerify(b *testing.B) {
	for _, depth := range []int{1, 4, 8} {
		f := newFleet(b)
		token, v := f.everydayChain(depth), f.verifier()
		b.Run(fmt.Sprint("seen/", depth), func(b *testing.B) {
			for b.Loop() {
				must(v.Verify(token, f.now))
			}
		})
		b.Run(fmt.Sprint("new/", depth), func(b *testing.B) {
			for b.Loop() {
				v.seen.chains.Purge()
				must(v.Verify(token, f.now))
			}
		})
		b.Run(fmt.Sprint("new-scopes/", depth), func(b *testing.B) {
			for b.Loop() {
				v.seen.chains.Purge()
				v.seen.scopes.Purge()
				must(v.Verify(token, f.now))
			}
		})
		b.Run(fmt.Sprint("signatures/", depth), func(b *testing.B) {
			key, message := GenerateKey(), make([]byte, 300)
			sig := ed25519.Sign(key.secret(), message)
			for b.Loop() {
				for range depth {
					ed25519.Verify(key.public[:], message, sig)
				}
			}
		})
	}
}

func BenchmarkGrant(b *testing.B) {
	f := newFleet(b)
	l := worker(1)
	b.Run("issue", func(b *testing.B) {
		for b.Loop() {
			must(f.here.Issue(ctx, l, nil))
		}
	})
	g := f.planner()
	for range 8 {
		g = must(g.Delegate(ctx, l, nil))
	}
	b.Run("valid/8", func(b *testing.B) {
		for b.Loop() {
			_ = g.Valid(ctx)
		}
	})
}
