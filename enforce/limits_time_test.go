package enforce_test

import (
	"context"
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/internal/persontest"
	"github.com/stilegate/stilegate/verdict"
)

const day = 24 * time.Hour

// lasts asserts, on a fake clock, that something holds just short of a limit and not just past it.
func lasts(t *testing.T, limit time.Duration, holdsAfter func(*testing.T, time.Duration) bool) {
	for by, want := range map[time.Duration]bool{-time.Millisecond: true, time.Millisecond: false} {
		synctest.Test(t, func(t *testing.T) { assert.Equal(t, want, holdsAfter(t, limit+by), limit+by) })
	}
}

// pass lets time go by, and the gate catch up with it.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// closedFor lets time go by with no gate running, whose timers would make days slow.
func (d *desk) closedFor(pause time.Duration) *desk {
	require.NoError(d.t, d.Close())
	time.Sleep(pause)
	return openDesk(d.t, d.config)
}

func deskWithFact(t *testing.T, maxAge time.Duration, fetch func(context.Context) (any, time.Time, error)) *desk {
	config := inMemory(t, allowAll+`rules: [{id: crowd, when: facts.people > 0, verdict: deny}]`)
	config.LiveFacts = []enforce.LiveFact{{Name: "people", MaxAge: maxAge, Fetch: fetch}}
	return openDesk(t, config)
}

func (d *desk) mayMove() bool { return d.Check(d.ctx, "move", nil).Verdict.Runs() }

func TestALiveFactHasFiveSecondsToCome(t *testing.T) {
	lasts(t, 5*time.Second, func(t *testing.T, takes time.Duration) bool {
		return deskWithFact(t, time.Minute, func(ctx context.Context) (any, time.Time, error) {
			time.Sleep(takes)
			return 0, time.Now(), ctx.Err()
		}).mayMove()
	})
}

func TestALiveFactIsGoodForItsMaxAge(t *testing.T) {
	lasts(t, time.Minute, func(t *testing.T, age time.Duration) bool {
		return deskWithFact(t, time.Minute, func(context.Context) (any, time.Time, error) { return 0, time.Now().Add(-age), nil }).mayMove()
	})
	lasts(t, time.Minute, func(t *testing.T, age time.Duration) bool {
		people := -1
		d := deskWithFact(t, time.Minute, func(context.Context) (any, time.Time, error) { people++; return people, time.Now(), nil })
		require.True(t, d.mayMove())
		pass(age)
		return d.mayMove()
	})
}

func TestTheShortestTimeoutCounts(t *testing.T) {
	lasts(t, 3*time.Second, func(t *testing.T, takes time.Duration) bool {
		d := newDesk(t, allowAll+`rules:
  - {id: long, verdict: conditional, conditions: {timeout: 1m}}
  - {id: short, verdict: conditional, conditions: {timeout: 3s}}`)
		return errorOf(d.Do(d.ctx, "wait", nil, func(ctx context.Context, _ json.RawMessage) ([]byte, error) {
			time.Sleep(takes)
			return nil, ctx.Err()
		})) == nil
	})
}

func TestARequestAndItsAnswerStandForADay(t *testing.T) {
	for want, answer := range map[verdict.Verdict]func(*desk, string){
		verdict.Escalate: func(*desk, string) {},
		verdict.Allow:    func(d *desk, id string) { d.approve(id, nil) },
		verdict.Deny:     func(d *desk, id string) { require.NoError(d.t, errorOf(d.Inbox().Reject(d.ctx, id, nil, "No."))) },
	} {
		lasts(t, day, func(t *testing.T, age time.Duration) bool {
			d := newDesk(t, payments)
			answer(d, d.heldPayment())
			d = d.closedFor(age)
			return d.Check(d.ctx, "pay", payAda).Verdict == want
		})
	}
}

func TestPeopleStayForHalfAMinuteAfterTheirLastGate(t *testing.T) {
	lasts(t, 30*time.Second, func(t *testing.T, pause time.Duration) bool {
		first, state := persontest.Key(t), inMemory(t, allowAll)
		one, two := openDesk(t, under(t, state, "one", first)), openDesk(t, under(t, state, "two", persontest.Key(t)))
		synctest.Wait()
		require.NoError(t, one.Close())
		pass(pause)
		return two.lifts(first)
	})
}

func TestAReportIsDueInAMinuteAndTakenForAWeekMore(t *testing.T) {
	lasts(t, time.Minute, func(t *testing.T, pause time.Duration) bool {
		d := newDesk(t, allowAll)
		b := d.bind("look", "", 0)
		pass(pause)
		return d.acknowledge(b, enforce.Ack{Applied: verdict.Allow}) == ""
	})
	lasts(t, 7*day, func(t *testing.T, late time.Duration) bool {
		d := newDesk(t, allowAll)
		b := d.bind("look", "", 0)
		pass(time.Minute)
		d = d.closedFor(late)
		return errorOf(d.Acknowledge(d.as("plc"), b.ID, enforce.Ack{Applied: verdict.Allow})) == nil
	})
}

func TestATokenWaitsForHalfAnHourToAnHour(t *testing.T) {
	for madeAfter, waits := range map[time.Duration]time.Duration{0: time.Hour, 29 * time.Minute: 31 * time.Minute, 31 * time.Minute: time.Hour} {
		lasts(t, waits, func(t *testing.T, pause time.Duration) bool {
			d := newDesk(t, allowAll)
			d.handoff(enforce.Handoff{})
			pass(madeAfter)
			token := d.handoff(enforce.Handoff{})
			_, _, err := d.closedFor(pause).Start(t.Context(), enforce.SessionConfig{Agent: "worker-1", Token: token})
			return err == nil
		})
	}
}

func TestAGrantRenewsItselfUntilItsEnd(t *testing.T) {
	lasts(t, 3*time.Hour, func(t *testing.T, pause time.Duration) bool {
		d := newDesk(t, allowAll)
		token := d.handoff(enforce.Handoff{Until: time.Now().Add(3 * time.Hour)})
		worker := d.at(t.Context(), d.Gate, enforce.SessionConfig{Agent: "worker-1", Token: token})
		pass(pause)
		return worker.mayMove()
	})
}

func TestAReceiptIsGoodForAWeek(t *testing.T) {
	lasts(t, 7*day, func(t *testing.T, pause time.Duration) bool {
		d := newDesk(t, teamPolicy)
		worker := d.sub("", "worker")
		worker.runs("payroll", "", payslip)
		receipt, err := worker.session.Result(d.ctx, nil)
		require.NoError(t, err)
		d = d.closedFor(pause)
		return errorOf(d.session.Receive(d.ctx, receipt, nil)) == nil
	})
}
