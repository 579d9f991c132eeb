package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/biscuit-auth/biscuit-go/v2"
	"github.com/biscuit-auth/biscuit-go/v2/datalog"
	"github.com/biscuit-auth/biscuit-go/v2/parser"
	circl "github.com/cloudflare/circl/sign/ed25519"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

// Each link of a token drops the first of the tools that are left.
var tokenTools = strings.Fields("search get_order read_customer refund send_email draft book cancel list")

func tokens(b *bench) {
	memory := store.NewMemory()
	defer memory.Close()
	authority := must(identity.Open(b.ctx, memory, identity.Options{Secret: [32]byte{1}}))
	defer authority.Close()
	for _, depth := range []int{1, 4, 8} {
		token, theirs := b.chain(authority, depth)[depth-1], biscuitChain(depth)
		// A token that has crossed a wire is a new string, so each check gets a copy.
		ours := func(tool string) bool {
			return must(authority.Verify(b.ctx, strings.Clone(token))).Holder().Scope.Tool(tool)
		}
		for i, tool := range tokenTools {
			expect("whether our token allows "+tool, ours(tool), i >= depth-1)
			expect("whether the Biscuit allows "+tool, theirs(tool), i >= depth-1)
		}
		times := b.race(each("Stilegate", func(int) { ours("list") }), each("Biscuit", func(int) { theirs("list") }))
		b.faster(fmt.Sprintf("A chain seen before, depth %d", depth), times[0], times[1], 50)

		key := must(authority.Verify(b.ctx, token)).Authority()
		times = b.race(b.newChains(authority, key, depth, 0), signatures(depth), b.newChains(authority, key, depth, depth-1), signatures(1))
		b.within(fmt.Sprintf("A new chain, depth %d", depth), times[0], times[1], 1.2)
		if depth > 1 {
			b.within(fmt.Sprintf("A new last link, depth %d", depth), times[2], times[3], 1.2)
		}
	}
	callAtDepth(b)
}

// chain returns the token of each holder, first to last.
func (b *bench) chain(a *identity.Authority, depth int) []string {
	link := func(n int) identity.Link {
		scope := verdict.Scope{Tools: tokenTools[n:], Delegates: []string{"worker"}}
		return identity.Link{Agent: fmt.Sprint("agent-", n), Role: "worker", Scope: must(scope.Compile())}
	}
	var tokens []string
	for n, handOver := 0, a.Invite; n < depth; n++ {
		tokens = append(tokens, must(handOver(b.ctx, link(n), identity.Parcel{})))
		grant, _, err := a.Accept(b.ctx, identity.Claim{Token: tokens[n], Session: rand.Text()})
		check(err)
		handOver = grant.Handoff
	}
	return tokens
}

// newChains verifies chains of which the verifier has seen only the first links.
// It has seen other chains with the same scopes, as a fleet's verifier has.
func (b *bench) newChains(a *identity.Authority, key identity.PublicKey, depth, seen int) contender {
	chains := make([][]string, 1+b.size(50))
	for i := range chains {
		chains[i] = b.chain(a, depth)
	}
	return contender{"Stilegate", func(n int) (took time.Duration) {
		var v *identity.Verifier
		for i := range n {
			if i %= len(chains) - 1; i == 0 {
				v = identity.NewVerifier(key)
				must(v.Verify(chains[len(chains)-1][depth-1], time.Now()))
			}
			if seen > 0 {
				must(v.Verify(chains[i][seen-1], time.Now()))
			}
			began := time.Now()
			must(v.Verify(chains[i][depth-1], began))
			took += time.Since(began)
		}
		return took
	}}
}

// signatures are checked with the library that package identity uses.
func signatures(n int) contender {
	key, message := circl.NewKeyFromSeed(make([]byte, circl.SeedSize)), make([]byte, 300)
	public, signature := key.Public().(circl.PublicKey), circl.Sign(key, message)
	return each("its signatures", func(int) {
		for range n {
			expect("a signature's validity", circl.Verify(public, message, signature), true)
		}
	})
}

// biscuitChain returns what parses and verifies a Biscuit, and asks whether it allows a tool.
func biscuitChain(depth int) func(tool string) bool {
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	public := private.Public().(ed25519.PublicKey)
	block := func(n int) biscuit.ParsedBlock {
		return must(parser.FromStringBlock(fmt.Sprintf(`check if tool($t), ["%s"].contains($t);`, strings.Join(tokenTools[n:], `", "`))))
	}
	builder := biscuit.NewBuilder(private)
	check(builder.AddBlock(block(0)))
	chain := must(builder.Build())
	for n := 1; n < depth; n++ {
		next := chain.CreateBlock()
		check(next.AddBlock(block(n)))
		chain = must(chain.Append(rand.Reader, next.Build()))
	}
	token := must(chain.Serialize())
	return func(tool string) bool {
		a := must(must(biscuit.Unmarshal(token)).Authorizer(public, biscuit.WithWorldOptions(datalog.WithMaxDuration(time.Minute))))
		a.AddFact(biscuit.Fact{Predicate: biscuit.Predicate{Name: "tool", IDs: []biscuit.Term{biscuit.String(tool)}}})
		a.AddPolicy(biscuit.DefaultAllowPolicy)
		return a.Authorize() == nil
	}
}

func callAtDepth(b *bench) {
	w := newWorkload(100)
	config := enforce.Config{Buffered: true, Policy: compile(w.source(`
roles: {clerk: {tools: ["tool_*"], delegates: [clerk]}}
budgets: [{id: task, cap: 1e15, per: task}, {id: session, cap: 1e15, per: session}]`))}
	calls := w.keepAllowed()
	after := func(name string, handoffs int) contender {
		return b.sustained(name, config, func(gate *enforce.Gate) func(int) {
			ctx := b.ctx
			for i := range 1 + handoffs {
				ctx, _ = start(ctx, gate, i, "clerk")
			}
			return caller(gate, calls, func(int, int) context.Context { return ctx })
		})
	}
	times := b.raceOnDisk(after("deep", 8), after("a root session", 0))
	b.within("Do, eight handoffs deep", times[0], times[1], 1.5)
}
