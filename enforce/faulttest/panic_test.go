package faulttest

import (
	"context"
	"encoding/json"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/alert"
	"github.com/stilegate/stilegate/verdict"
)

func TestAToolThatNeverReturnsCountsAsRun(t *testing.T) {
	for name, leave := range map[string]func(){"panic": func() { panic("tool") }, "Goexit": runtime.Goexit} {
		t.Run(name, func(t *testing.T) {
			d := deskInMemory(t)
			require.NoError(t, d.open())
			ctx, chat, err := d.gate.Start(t.Context(), who("chat"))
			require.NoError(t, err)
			require.NoError(t, d.do(ctx, "chat", "get_order", call{Order: "A1"}))
			refund := call{Order: "A1", Amount: 30}
			for _, run := range []func(){
				func() {
					_, _ = d.gate.Do(ctx, "refund", refund, func(ctx context.Context, judged json.RawMessage) ([]byte, error) {
						d.note(ctx, "refund", refund, judged)
						leave()
						return nil, nil
					})
				},
				func() {
					_, _ = enforce.Tool(d.gate, "read_mail", func(ctx context.Context, c call) (string, error) {
						d.note(ctx, "read_mail", c, []byte("{}"))
						leave()
						return "", nil
					})(ctx, call{})
				},
			} {
				var caller sync.WaitGroup
				caller.Go(func() {
					defer func() { assert.Equal(t, name == "panic", recover() == "tool") }()
					run()
				})
				caller.Wait()
			}
			assert.Contains(t, chat.Labels(), "read_mail", "a panic's value may hold what the tool read")
			require.NoError(t, chat.Close())
			require.NoError(t, d.gate.Close())
			outcomes := d.history().outcomes
			require.Len(t, d.acts, 3)
			assert.Equal(t, audit.Abandoned, outcomes[d.acts[1].Entry])
			assert.Equal(t, audit.Abandoned, outcomes[d.acts[2].Entry])
			d.recovers()
		})
	}
}

func TestAFactProviderThatPanicsDeniesUntilItMends(t *testing.T) {
	d, broken := deskInMemory(t), true
	d.config.LiveFacts = []enforce.LiveFact{{Name: "customer", Fetch: func(context.Context) (any, time.Time, error) {
		if broken {
			panic("provider")
		}
		return "ada", time.Now(), nil
	}}}
	require.NoError(t, d.work(nil))
	require.NotEmpty(t, d.acts)
	for _, a := range d.acts {
		assert.NotEqual(t, "refund", a.Tool)
	}
	broken = false
	d.recovers()
}

func TestASinkThatPanicsGetsItsAlertsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, tries := deskInMemory(t), map[string]int{}
		d.config.Alerts = []alert.Sink{{Name: "pager", Send: func(_ context.Context, a alert.Alert) error {
			if tries[a.ID]++; tries[a.ID] == 1 {
				panic("sink")
			}
			return nil
		}}}
		require.NoError(t, d.work(nil))
		require.NoError(t, d.open())
		time.Sleep(time.Minute)
		require.NoError(t, d.gate.Close())
		assert.GreaterOrEqual(t, len(tries), 3, "a held call and two freezes")
		for id, n := range tries {
			assert.Equal(t, 2, n, id)
		}
		d.recovers()
	})
}

func TestABrokenTracerHasNoSayInACall(t *testing.T) {
	for name, tracer := range map[string]enforce.Tracer{
		"panics":     func(context.Context, enforce.Traced) (context.Context, func(audit.Status)) { panic("tracer") },
		"no context": func(context.Context, enforce.Traced) (context.Context, func(audit.Status)) { return nil, nil },
		"panics at the end": func(ctx context.Context, _ enforce.Traced) (context.Context, func(audit.Status)) {
			return ctx, func(audit.Status) { panic("tracer") }
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := deskInMemory(t)
			d.config.Tracer = tracer
			require.NotPanics(t, func() { require.NoError(t, d.work(nil)) })
			assert.Len(t, d.acts, 13)
			h := d.history()
			for id, e := range h.decisions {
				assert.Equal(t, e.Decision.Verdict == verdict.Allow, h.outcomes[id] != "", e.Decision.Tool)
			}
		})
	}
}
