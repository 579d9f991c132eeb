package enforce_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/alert"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

// A haltingStore does something more after its next commit.
type haltingStore struct {
	store.Store
	then atomic.Pointer[func()]
}

func (s *haltingStore) Update(ctx context.Context, fn func(store.Tx) error) error {
	then := s.then.Swap(nil)
	err := s.Store.Update(ctx, fn)
	if then != nil {
		(*then)()
	}
	return err
}

const closing = payments + `
sources: [{label: private, when: tool == "read"}]
inside: {tools: ["*"]}
rules: [{id: stop, when: tool == "launch", verdict: freeze}]
`

// halfway starts to close the gate when an operation has made its commit.
func (d *desk) halfway(s *haltingStore, operation func() error) error {
	closed := make(chan error, 1)
	synctest.Wait()
	s.then.Store(new(func() {
		go func() { closed <- d.Close() }()
		for range 10_000 { // synctest.Wait would hang on the locks that the operation holds
			runtime.Gosched()
		}
		assert.Empty(d.t, closed, "Close waits")
	}))
	err := operation()
	assert.NoError(d.t, <-closed)
	return err
}

func errorOf[T any](_ T, err error) error { return err }

func TestCloseWaitsForWhatIsBothStoredAndLogged(t *testing.T) {
	other := identity.AgentSubject("other")
	for kind, prepare := range map[string]func(*desk) func() error{
		"freeze": func(d *desk) func() error {
			return func() error { return d.Freeze(d.ctx, verdict.Frozen{Extent: verdict.PerFleet}) }
		},
		"unfreeze": func(d *desk) func() error {
			require.NoError(d.t, d.Freeze(d.ctx, verdict.Frozen{Extent: verdict.PerFleet}))
			return func() error { return d.Unfreeze(d.ctx, verdict.PerFleet, "", nil) }
		},
		"approval": func(d *desk) func() error {
			id := d.heldPayment()
			return func() error { return errorOf(d.Inbox().Reject(d.ctx, id, nil, "No.")) }
		},
		"definition": func(d *desk) func() error {
			return func() error { return errorOf(d.Pin(d.ctx, "tool", []byte("{}"))) }
		},
		"revocation": func(d *desk) func() error {
			return func() error { return d.Authority().Revoke(d.ctx, other) }
		},
		"reinstatement": func(d *desk) func() error {
			require.NoError(d.t, d.Authority().Revoke(d.ctx, other))
			return func() error { return d.Authority().Reinstate(d.ctx, other) }
		},
		"rotation": func(d *desk) func() error {
			return func() error { return errorOf(d.Authority().Rotate(d.ctx, nil, time.Hour)) }
		},
		"label": func(d *desk) func() error {
			return func() error { return d.session.Label(d.ctx, "private", payroll) }
		},
		"release": func(d *desk) func() error {
			d.runs("read", "", payroll)
			return func() error { return d.session.Release(d.ctx, "private", "published") }
		},
		"handoff": func(d *desk) func() error {
			return func() error { return errorOf(d.session.Handoff(d.ctx, enforce.Handoff{Agent: "worker-1"})) }
		},
		"acceptance": func(d *desk) func() error {
			config := enforce.SessionConfig{Agent: "worker-1", Token: d.handoff(enforce.Handoff{})}
			return func() error { _, _, err := d.Start(d.t.Context(), config); return err }
		},
		"result": func(d *desk) func() error {
			worker := d.sub("", "worker")
			worker.runs("read", "", payroll)
			return func() error { return errorOf(worker.session.Result(d.ctx, nil)) }
		},
		"policy": func(d *desk) func() error {
			return func() error { return d.SetPolicy(d.ctx, compile(d.t, allowAll)) }
		},
		"policy-promotion": func(d *desk) func() error {
			team := newDuo(d.t)
			number := team.shadow(d.t, d.Gate, allowAll+team.people())
			require.NoError(d.t, errorOf(d.Registry().Sign(d.ctx, number, team.signer)))
			return func() error { return errorOf(d.Registry().Promote(d.ctx, number)) }
		},
		"binding": func(d *desk) func() error {
			return func() error { return errorOf(d.Bind(d.ctx, "look", nil, enforce.BindConfig{})) }
		},
		"outcome": func(d *desk) func() error {
			return func() error { return errorOf(d.Do(d.ctx, "read", nil, returning(payroll))) }
		},
		"acknowledgement": func(d *desk) func() error {
			b, plc := d.bind("look", "", 0), d.as("plc")
			return func() error { return errorOf(d.Acknowledge(plc, b.ID, enforce.Ack{Applied: verdict.Allow})) }
		},
	} {
		t.Run(kind, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d, s := haltingDesk(t)
				require.NoError(t, d.halfway(s, prepare(d)))
				assert.Len(t, d.entries(kind), 1)
			})
		})
	}
}

func haltingDesk(t *testing.T) (*desk, *haltingStore) {
	config := inMemory(t, closing)
	s := &haltingStore{Store: config.Store}
	config.Store = s
	return openDesk(t, config), s
}

func TestCloseWaitsForAFreezeVerdict(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, s := haltingDesk(t)
		err := d.halfway(s, func() error { return errorOf(d.Begin(d.ctx, "launch", nil)) })
		require.NoError(t, refusal(t, err, verdict.Freeze, "stop").Unwrap())
		assert.Len(t, d.entries("freeze"), 1)
		assert.Len(t, d.entries("decision"), 1)
		assert.Equal(t, 1, openDesk(t, d.config).alerted("freeze"))
	})
}

func TestAClosedGateStoresNothingThatItCannotLog(t *testing.T) {
	d := newDesk(t, payments)
	id := d.heldPayment()
	require.NoError(t, d.Close())
	for _, err := range []error{
		d.Freeze(d.ctx, verdict.Frozen{Extent: verdict.PerFleet}),
		d.Authority().Revoke(d.ctx, identity.AgentSubject("clerk-1")),
		errorOf(d.Inbox().Reject(d.ctx, id, nil, "No.")),
	} {
		require.ErrorContains(t, err, "the gate is closed")
	}
	assert.Equal(t, id, openDesk(t, d.config).heldPayment())
}

func TestCloseGivesCallsTwoSecondsToEnd(t *testing.T) {
	for takes, outcomes := range map[time.Duration]int{0: 1, 2*time.Second - 1: 1, 2*time.Second + 1: 0} {
		synctest.Test(t, func(t *testing.T) {
			d, done := newDesk(t, allowAll), make(chan error)
			go func() {
				done <- errorOf(d.Do(d.ctx, "crunch", nil, func(ctx context.Context, _ json.RawMessage) ([]byte, error) {
					<-ctx.Done()
					time.Sleep(takes)
					return nil, nil
				}))
			}()
			synctest.Wait()
			began := time.Now()
			require.NoError(t, d.Close())
			assert.Equal(t, min(takes, 2*time.Second), time.Since(began))
			if err := <-done; outcomes == 0 {
				require.ErrorIs(t, err, enforce.ErrRan)
			} else {
				require.NoError(t, err)
			}
			assert.Len(t, d.entries(audit.KindOutcome), outcomes)
		})
	}
}

func TestCloseWaitsForNoCallThatIsOverOrElsewhere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, waited := newDesk(t, payments), make(chan error)
		d.runs("look", "", "")
		d.refuses("look", "[", verdict.Deny, verdict.GuardArgs)
		d.bind("look", "", time.Hour)
		d.acknowledge(d.bind("look", "", time.Hour), enforce.Ack{Applied: verdict.Allow})
		assert.Panics(t, func() {
			_, _ = d.Begin(enforce.WaitForApproval(d.ctx), "pay", payAda, enforce.Hook{Waits: func(*enforce.Refusal) { panic("boom") }})
		})
		go func() { waited <- errorOf(d.Begin(enforce.WaitForApproval(d.ctx), "pay", payAda)) }()
		synctest.Wait()
		began := time.Now()
		require.NoError(t, d.Close())
		assert.Zero(t, time.Since(began))
		assert.NotZero(t, refusal(t, <-waited, verdict.Deny, verdict.GuardFault).Entry, "the waiter's denial is logged")
	})
}

func TestCloseEndsAResponseThatNobodyReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, base := siteInMemory(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("hello")) })
		b := newDesk(t, reaching(s)).browser(base)
		resp, err := b.client.Do(b.request("GET", s.URL, ""))
		require.NoError(t, err)
		defer resp.Body.Close()
		began := time.Now()
		require.NoError(t, b.Close())
		assert.Zero(t, time.Since(began))
		assert.Len(t, b.entries(audit.KindOutcome), 1)
		assert.ErrorContains(t, errorOf(io.ReadAll(resp.Body)), "the gate is closed")
	})
}

func TestAToolOrASinkMayCloseTheGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDesk(t, allowAll)
		_, err := d.Do(d.ctx, "quit", nil, func(context.Context, json.RawMessage) ([]byte, error) {
			assert.NoError(t, d.Close())
			return nil, nil
		})
		require.ErrorIs(t, err, enforce.ErrRan)
		assert.Len(t, d.entries(audit.KindDecision), 1)

		config, closed := inMemory(t, allowAll), make(chan error)
		config.Alerts = []alert.Sink{{Name: "switch", Send: func(context.Context, alert.Alert) error { closed <- d.Close(); return nil }}}
		d = openDesk(t, config)
		require.NoError(t, d.Freeze(d.ctx, verdict.Frozen{Extent: verdict.PerFleet}))
		require.NoError(t, <-closed)
		assert.Len(t, d.entries("freeze"), 1)
	})
}

func TestASecondCloseWaitsForTheFirst(t *testing.T) {
	config := inMemory(t, allowAll)
	config.Buffered = true
	d, first := openDesk(t, config), make(chan error)
	running, err := d.Begin(d.ctx, "crunch", nil)
	require.NoError(t, err)
	go func() { first <- d.Close() }()
	<-running.Context().Done()
	go running.End(nil, nil) //nolint:errcheck // only the decision is asked for
	assert.Len(t, d.entries(audit.KindDecision), 1)
	require.NoError(t, <-first)
}

func TestCloseSaysIfAFreezeIsStillNotStored(t *testing.T) {
	d, s, _ := shakyDesk(t, allowAll)
	s.readOnly.Store(true)
	require.Error(t, d.Freeze(d.ctx, verdict.Frozen{Extent: verdict.PerFleet}))
	require.ErrorContains(t, d.Close(), "storing a freeze")
}

func TestSessionsMayCloseAfterTheirGate(t *testing.T) {
	clerk := openDesk(t, enforce.Config{Policy: compile(t, teamPolicy), Dir: t.TempDir()})
	worker := clerk.sub("w", "worker")
	worker.runs("search", "", "")
	require.NoError(t, clerk.Close())
	assert.NoError(t, errors.Join(worker.session.Close(), clerk.session.Close()))
}
