package enforce_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/internal/persontest"
	"github.com/stilegate/stilegate/policy/registry"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

// A duo is the smallest team that can promote a version.
type duo struct{ author, signer *person.Key }

func newDuo(t testing.TB) duo { return duo{persontest.Key(t), persontest.Key(t)} }

func (p duo) people() string {
	return fmt.Sprintf("quorum: 1\npeople: [{name: author, key: %s}, {name: signer, key: %s, line: 2}]\n", p.author.Public(), p.signer.Public())
}

func (p duo) shadow(t testing.TB, g *enforce.Gate, src string) int {
	v, err := g.Registry().Draft(t.Context(), compile(t, src), p.author)
	require.NoError(t, err)
	require.NoError(t, g.Registry().Shadow(t.Context(), v.Number, p.author))
	return v.Number
}

func (p duo) promote(t testing.TB, g *enforce.Gate, number int) {
	_, err := g.Registry().Sign(t.Context(), number, p.signer)
	require.NoError(t, err)
	_, err = g.Registry().Promote(t.Context(), number)
	require.NoError(t, err)
}

const noPay = "rules: [{id: no-pay, when: tool == 'pay', verdict: deny}]\n"

func TestEveryGateFollowsThePromotion(t *testing.T) {
	old, next := newDuo(t), newDuo(t)
	config := enforce.Config{Policy: compile(t, allowAll+old.people()), Dir: t.TempDir()}
	d := openDesk(t, config)
	office, err := enforce.Attach(t.Context(), enforce.Config{Dir: config.Dir})
	require.NoError(t, err)
	defer office.Close()

	_, err = office.Registry().Draft(t.Context(), compile(t, allowAll+next.people()), next.author)
	require.ErrorContains(t, err, "none of theirs", "a stranger to the file in force founds nothing")
	old.promote(t, office, old.shadow(t, office, allowAll+old.people()))
	d.runs("pay", "", "")
	old.promote(t, office, old.shadow(t, office, "name: renamed\ndefault: allow\n"+noPay+next.people()))
	d.refuses("pay", "", verdict.Deny, "no-pay")

	_, err = d.Inbox().Who(d.ctx, old.signer)
	require.Error(t, err)
	_, err = d.Inbox().Who(d.ctx, next.signer)
	require.NoError(t, err)
	require.ErrorContains(t, d.SetPolicy(d.ctx, config.Policy), "only a promotion")
	_, err = enforce.Open(t.Context(), config)
	require.ErrorContains(t, err, "only a promotion")
	config.Policy = nil
	openDesk(t, config).refuses("pay", "", verdict.Deny, "no-pay")

	next.promote(t, office, 1)
	d.runs("pay", "", "")
}

func TestAnUnsignedOrOlderVersionIsRefused(t *testing.T) {
	for line, cause := range map[string]string{"[1]": "gone back", "[1,2,1]": "lacks signatures"} {
		synctest.Test(t, func(t *testing.T) {
			team := newDuo(t)
			d := newDesk(t, allowAll)
			team.promote(t, d.Gate, team.shadow(t, d.Gate, allowAll+team.people()))
			team.promote(t, d.Gate, team.shadow(t, d.Gate, allowAll+noPay+team.people()))
			require.NoError(t, d.Store().Update(d.ctx, func(tx store.Tx) error { return tx.Put("policy/1/line", []byte(line), 0) }))
			d.refuses("pay", "", verdict.Deny, "no-pay")
			synctest.Wait()
			require.NotEmpty(t, d.alerts())
			assert.Contains(t, d.alerts()[0].Text, cause)
		})
	}
}

func TestTheShadowJudgesWithoutEffect(t *testing.T) {
	const common = `
name: test
default: allow
sources: [{label: secret, when: tool == "read"}]
guards: {loop: {repeats: 2}}
`
	team, config := newDuo(t), inMemory(t, common+`
roles: {clerk: {tools: ["*"], commands: [ls, rm]}}
rules:
  - {id: slow, when: tool == "move", verdict: conditional, conditions: {set: {speed: 2}}}
  - {id: tide, when: tool == "sail" && facts.tide > 1, verdict: deny}
`)
	var tide atomic.Int64
	config.LiveFacts = []enforce.LiveFact{
		{Name: "tide", Fetch: func(context.Context) (any, time.Time, error) { return tide.Add(1), time.Now(), nil }},
		{Name: "people", Fetch: func(context.Context) (any, time.Time, error) { return 3, time.Now(), nil }},
	}
	d := openDesk(t, config)
	number := team.shadow(t, d.Gate, common+team.people()+`
roles: {clerk: {tools: [look, move, sail, enter, read, post], commands: [ls]}}
rules:
  - {id: slower, when: tool == "move" && args.speed > 5, verdict: conditional, conditions: {set: {speed: 1}}}
  - {id: tide, when: tool == "sail" && facts.tide > 1, verdict: deny}
  - {id: crowd, when: tool == "enter" && facts.people == 3, verdict: freeze}
  - {id: second, when: 'tool == "look" && "look" in session.calls && session.calls.look == 1', verdict: escalate}
`)
	d.runs("look", "", "")
	d.runs("look", "", "")
	d.refuses("look", "", verdict.Deny, "guard:loop")
	assert.JSONEq(t, `{"speed":2}`, d.runs("move", `{"speed":9}`, ""))
	d.runs("sail", "", "")
	d.runs("enter", "", "")
	d.runs("pay", "", "")
	d.runs("exec", `{"command":"ls"}`, "")
	d.runs("exec", `{"command":"ls; rm x"}`, "")
	_, err := d.Do(d.ctx, "read", "", returning(payroll))
	require.NoError(t, err)
	d.refuses("post", fmt.Sprintf(`{"text":%q}`, payroll), verdict.Deny, "guard:leak")

	tally, err := d.Registry().Differences(d.ctx, number)
	require.NoError(t, err)
	var got []string
	for _, diff := range tally.Differences {
		got = append(got, fmt.Sprint(diff.Tool, " ", diff.Live.Verdict, " ", diff.Shadow.Verdict, " ", diff.Shadow.Rule))
	}
	assert.Equal(t, []string{
		"look allow escalate second", "move conditional conditional slower", "enter allow freeze crowd",
		"pay allow deny guard:scope", "exec allow deny guard:scope",
	}, got)
	assert.EqualValues(t, 11, tally.Judged)
	assert.Empty(t, d.pending())
	assert.Len(t, d.entries(registry.KindDifference), 5)
}

func TestAShadowThatFallsBehindCountsWhatItDrops(t *testing.T) {
	team, config, stuck := newDuo(t), inMemory(t, allowAll), make(chan struct{})
	config.Buffered = true
	config.LiveFacts = []enforce.LiveFact{{Name: "n", Fetch: func(context.Context) (any, time.Time, error) {
		<-stuck
		return 1, time.Now(), nil
	}}}
	d := openDesk(t, config)
	number := team.shadow(t, d.Gate, allowAll+team.people()+"rules: [{id: n, when: facts.n > 1, verdict: deny}]")
	const calls = 20_000
	for i := range calls {
		d.runs("look", fmt.Sprintf(`{"i":%d}`, i), "")
	}
	close(stuck)
	tally, err := d.Registry().Differences(d.ctx, number)
	require.NoError(t, err)
	assert.Positive(t, tally.Dropped)
	assert.EqualValues(t, calls, tally.Judged+tally.Dropped)
}

// BenchmarkShadow takes turns between a gate with a shadow and one without, and
// reports how much longer Do takes with it.
func BenchmarkShadow(b *testing.B) {
	const src = allowAll + `
guards: {loop: {except: "true"}}
budgets: [{id: calls, cap: 1e15, per: task}]
rules: [{id: ceiling, when: tool == "refund" && args.amount > 500, verdict: deny}]
`
	for _, mode := range []string{"buffered", "durable"} {
		b.Run(mode, func(b *testing.B) {
			var desks [2]*desk
			for i := range desks {
				desks[i] = openDesk(b, enforce.Config{Policy: compile(b, src), Dir: b.TempDir(), Buffered: mode == "buffered"})
			}
			team, fn := newDuo(b), returning("ok")
			number := team.shadow(b, desks[1].Gate, src+team.people())
			turn := map[string]int{"buffered": 20_000, "durable": 50}[mode]
			var took [2]time.Duration
			for b.Loop() {
				for i, d := range desks {
					start := time.Now()
					for range turn {
						if _, err := d.Do(d.ctx, "refund", `{"order_id": "A1", "amount": 40, "note": "arrived broken"}`, fn); err != nil {
							b.Fatal(err)
						}
					}
					took[i] += time.Since(start)
					require.NoError(b, d.Log().Flush(d.ctx))
				}
			}
			tally, err := desks[1].Registry().Differences(b.Context(), number)
			require.NoError(b, err)
			b.ReportMetric(float64(took[0])/float64(b.N*turn), "ns/op")
			b.ReportMetric(float64(took[1])/float64(took[0]), "with/without")
			b.ReportMetric(float64(tally.Dropped)/float64(b.N*turn), "dropped/op")
		})
	}
}

// This takes a real second: a fake clock stands still while Close waits for a lock.
func TestCloseGivesTheShadowASecond(t *testing.T) {
	for _, hangs := range []bool{false, true} {
		team, config := newDuo(t), inMemory(t, allowAll)
		config.LiveFacts = []enforce.LiveFact{{Name: "n", Fetch: func(ctx context.Context) (any, time.Time, error) {
			if hangs {
				<-ctx.Done()
			}
			return 1, time.Now(), nil
		}}}
		d := openDesk(t, config)
		number := team.shadow(t, d.Gate, allowAll+team.people()+"rules: [{id: n, when: facts.n > 1, verdict: deny}]")
		for n := range 20 {
			d.runs("look", fmt.Sprintf(`{"n":%d}`, n), "")
		}
		began := time.Now()
		require.NoError(t, d.Close())
		took := time.Since(began)
		tally, err := open(t, config).Registry().Differences(d.ctx, number)
		require.NoError(t, err)
		assert.EqualValues(t, 20, tally.Judged+tally.Dropped)
		assert.True(t, tally.Dropped > 0 || !hangs, "what is still queued is dropped")
		assert.True(t, tally.Dropped == 0 || took >= time.Second, "but nothing before the second is over")
	}
}
