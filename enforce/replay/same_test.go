package replay_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

const everything = `
name: everything
default: allow
roles:
  lead: {level: 2, tools: ["*"], hosts: ["*.example.com"], read: [data/**], write: [out/**], commands: [ls, cat], delegates: [aide]}
  aide: {level: 1, tools: [get, pay, poll, send, think, read], read: [data/**], delegates: [aide]}
tools:
  pay: {failed: result == "declined"}
  wipe: {irreversible: true}
remember:
  - {name: price, when: tool == "get", key: args.id, value: result.price}
sources:
  - {label: private, when: tool == "read"}
  - {label: untrusted, when: tool == "think" && result == "web"}
inside: {tools: [get, pay, poll, read, think, note, typed, move, stop]}
guards: {loop: {repeats: 2}}
budgets:
  - {id: cap-money, when: tool == "pay", amount: args.amount, cap: 700, per: agent}
  - {id: cap-once, when: tool == "pay", key: args.id, cap: 3, per: task}
  - {id: cap-tokens, when: tool == "think", unit: tokens, cap: 500, per: role, window: 1h}
rules:
  - {id: overpay, when: 'tool == "pay" && args.amount > session.seen.price[args.id] * 2.0', verdict: deny}
  - {id: large, when: tool == "pay" && args.amount > 80, verdict: escalate, approvers: {user: true}}
  - {id: redact, when: tool == "note" && "private" in carried, verdict: conditional, conditions: {set: {text: '"redacted"', id: '"b"', at: string(now)}}}
  - {id: priced, when: tool == "note" && args.id in session.seen.price, verdict: conditional, conditions: {timeout: 5s, notify: [desk]}}
  - {id: chatty, when: 'tool == "send" && session.calls[?"send"].orValue(0) >= 1', verdict: deny}
  - {id: crowd, when: tool == "move" && facts.people != 0, verdict: deny}
  - {id: junior, when: tool == "get" && args.id == "c" && agent.level < 2 && facts.tier != "gold", verdict: deny}
  - {id: halt, when: tool == "stop" && args.id == "a", verdict: freeze, freezes: agent}
`

const dossier = "The account of Ada Lovelace, number 4417-1234-5678-9113, is overdrawn since March."

// A crew does random work at a gate.
type crew struct {
	*testing.T
	*rand.Rand
	gate *enforce.Gate
}

func (c crew) pick(words ...string) string { return words[c.IntN(len(words))] }

func (c crew) start(ctx context.Context, config enforce.SessionConfig, steps int) {
	ctx, s, err := c.gate.Start(ctx, config)
	if err != nil {
		assert.ErrorAs(c, err, new(*enforce.Refusal))
		return
	}
	defer s.Close()
	for range steps {
		c.step(ctx, s, steps)
	}
}

func (c crew) step(ctx context.Context, s *enforce.Session, steps int) {
	child := enforce.SessionConfig{ID: c.pick("", s.ID()+"/x"), Agent: c.pick("kim", "lee"), Role: "aide"}
	switch c.IntN(40) {
	case 0:
		c.start(ctx, child, steps/3)
	case 1:
		h := enforce.Handoff{Agent: child.Agent, Role: child.Role}
		if c.IntN(2) == 0 {
			h.Scope, h.Shares = &verdict.Scope{Tools: []string{"get", "pay"}}, map[string]any{"cap-money": 60}
		}
		if child.Token, _ = s.Handoff(ctx, h); child.Token != "" {
			child.ID = ""
			c.start(c.Context(), child, steps/2)
		}
	case 2:
		assert.NoError(c, s.Label(ctx, "private", dossier))
	case 3, 4:
		assert.NoError(c, s.Release(ctx, "private", "cleared"))
	case 5:
		assert.NoError(c, s.Report(ctx, "tokens", 20))
	case 6:
		if c.IntN(3) == 0 {
			assert.NoError(c, c.gate.Freeze(ctx, verdict.Frozen{Extent: verdict.PerSession, Name: s.ID()}))
		}
	case 7, 8, 9, 10, 11, 12:
		frozen, err := c.gate.Frozen(ctx)
		assert.NoError(c, err)
		for _, f := range frozen {
			_ = c.gate.Unfreeze(ctx, f.Extent, f.Name, nil) // another may have been first
		}
	case 13:
		typed := enforce.Tool(c.gate, "typed", func(context.Context, map[string]any) (int, error) { return 1, nil })
		_, _ = typed(ctx, map[string]any{"n": c.IntN(2)})
		_, _ = enforce.Tool(c.gate, "typed", func(context.Context, lopsided) (int, error) { return 1, nil })(ctx, lopsided{})
	case 16:
		refusal := &enforce.Refusal{Decision: verdict.Decision{Verdict: []verdict.Verdict{verdict.Deny, verdict.Escalate}[c.IntN(2)], Rule: "tool-changed"}}
		if call, err := c.gate.Begin(ctx, "typed", nil, enforce.Hook{Check: func(map[string]any) error { return refusal }}); err == nil {
			_, _ = call.End(nil, nil)
		}
	case 17:
		b, err := c.gate.Bind(ctx, "pay", `{"id": "a", "amount": 20}`, enforce.BindConfig{})
		if assert.NoError(c, err) {
			_, err = c.gate.Acknowledge(ctx, b.ID, enforce.Ack{Applied: verdict.Verdict(c.IntN(2)), Result: []byte("paid")})
			assert.NoError(c, err)
		}
	case 14:
		_ = c.gate.FS(ctx).WriteFile(c.pick("out/a", "data/a"), []byte(c.pick("web", dossier)), 0o600)
	case 15:
		for range 4 {
			c.call(ctx, "poll", `{}`)
		}
	default:
		c.someCall(ctx)
	}
}

// A lopsided is an input that cannot be read back, which its adapter refuses.
type lopsided struct{ N int }

func (lopsided) MarshalJSON() ([]byte, error) { return []byte(`{"N": "one"}`), nil }

func (c crew) someCall(ctx context.Context) {
	tool := c.pick("get", "get", "get", "pay", "pay", "pay", "pay", "think", "think", "read", "note", "note", "send", "move", "stop", "wipe", "http", "exec", "file.read")
	args := fmt.Sprintf(`{"id": %q, "amount": %d, "text": %q}`, c.pick("a", "b", "c"), 10+10*c.IntN(9), c.pick("hello", dossier))
	switch {
	case tool == "http":
		args = fmt.Sprintf(`{"url": %q}`, c.pick("https://a.example.com/", "https://b.example.org/", "ftp://x"))
	case tool == "exec":
		args = fmt.Sprintf(`{"command": %q}`, c.pick("ls > out/b", "cat data/a; rm x", "ls 'unclosed", "stilegate unfreeze"))
	case tool == "file.read":
		args = fmt.Sprintf(`{"path": %q}`, c.pick("data/a", "other"))
	case c.IntN(30) == 0:
		args = c.pick(`{"id": 1, "id": 2}`, `[`)
	}
	c.call(ctx, tool, args)
}

func (c crew) call(ctx context.Context, tool, args string) {
	call, err := c.gate.Begin(ctx, tool, args)
	if refusal, ok := errors.AsType[*enforce.Refusal](err); ok && refusal.AsksUser() && c.IntN(4) > 0 {
		_, _ = c.gate.Inbox().Answer(ctx, refusal.ID, c.IntN(3) > 0, "") // another may have been first
		call, err = c.gate.Begin(ctx, tool, args)
	}
	if err != nil {
		return
	}
	runtime.Gosched()
	result := "done"
	switch tool {
	case "get":
		result = c.pick(`{"price": 20.0}`, `{"price": 90.0}`, `{"price": 90.0}`, `{"price": null}`, `{}`)
	case "pay":
		result = c.pick("paid", "paid", "declined")
	case "read":
		result = dossier
	case "think":
		result = c.pick("web", "idea")
		assert.NoError(c, call.Use("tokens", c.IntN(90)))
	}
	switch c.IntN(12) {
	case 0:
		err = enforce.NoEffect(errors.New("busy"))
	case 1, 2:
		err = errors.New(c.pick("broken", "late"))
	}
	_, _ = call.End([]byte(result), err)
}

// work writes a log through some gates on one state, each with some workers at once, and after a restart again.
func work(t *testing.T, seed uint64, gates, workers int) enforce.Config {
	config := inMemory(t, everything)
	config.Buffered, config.Observe = seed%2 == 0, seed%5 == 4
	var readings atomic.Int64
	config.LiveFacts = []enforce.LiveFact{{Name: "people", Fetch: func(context.Context) (any, time.Time, error) {
		if n := readings.Add(1) % 3; n < 2 {
			return n, time.Now(), nil
		}
		return nil, time.Time{}, errors.New("no signal")
	}}}
	for round := range 2 {
		var all sync.WaitGroup
		var opened []*enforce.Gate
		for g := range gates {
			opened = append(opened, open(t, config))
			for w := range workers {
				c := crew{t, rand.New(rand.NewPCG(seed, uint64(round*100+g*10+w))), opened[g]}
				all.Go(func() {
					for range 6 / workers {
						c.start(t.Context(), enforce.SessionConfig{
							ID: c.pick("", "s1", "s2"), Agent: c.pick("ada", "bob"), Role: c.pick("lead", "lead", "lead", "lead", "aide", "nobody"),
							Task: c.pick("", "t1"), Facts: map[string]any{"tier": c.pick("gold", "tin")},
						}, 30)
					}
				})
			}
		}
		all.Wait()
		for _, gate := range opened {
			require.NoError(t, gate.Close())
		}
	}
	return config
}

func TestSamePolicyChangesNothing(t *testing.T) {
	met := map[string]bool{}
	for seed := range uint64(48) {
		gates, workers := 1, 1
		if seed < 24 {
			gates, workers = 1+int(seed%8/7), 1+int(seed%3)
		}
		state := work(t, seed, gates, workers)
		require.Empty(t, brief(under(t, state, everything)), "seed %d", seed)
		for e, err := range audit.Read(t.Context(), state.Log, audit.Query{Kind: audit.KindDecision, Unmasked: true}) {
			require.NoError(t, err)
			if gates*workers == 1 { // what the others meet depends on how they are scheduled
				met[e.Decision.Rule+" "+e.Decision.Verdict.String()] = true
			}
		}
	}
	assert.Subset(t, slices.Collect(maps.Keys(met)), []string{
		"overpay deny", "large escalate", "large allow", "large deny", "redact conditional", "priced conditional", "chatty deny", "crowd deny",
		"junior deny", "halt freeze", "budget:cap-money deny", "budget:cap-once deny", "budget:cap-tokens deny", "guard:loop deny", "guard:leak deny",
		"guard:exposure escalate", "guard:irreversible escalate", "guard:frozen deny", "guard:scope deny", "guard:args deny",
	})
}

// In other words, no recorded answer of a budget or the loop guard is taken on
// trust, and the remembered values come from the outcomes.
func TestSamePolicyInOtherWordsChangesNothing(t *testing.T) {
	reworded := strings.NewReplacer(`when: tool == "pay", `, `when: '"pay" == tool', `, "window: 1h", "window: 2h", "repeats: 2", "repeats: 2, except: 1 > 2").Replace(everything)
	for seed := range uint64(24) {
		require.Empty(t, brief(under(t, work(t, 100+seed, 1, 1), reworded)), "seed %d", seed)
	}
}
