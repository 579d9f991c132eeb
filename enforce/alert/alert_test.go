package alert_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/alert"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

func noLog(context.Context) error { return nil }

func open(t *testing.T, s store.Store, sinks ...alert.Sink) *alert.Outbox {
	o, err := alert.Open(s, noLog, sinks...)
	require.NoError(t, err)
	return o
}

func raise(o *alert.Outbox, agent string) {
	o.Raise(&alert.Alert{Kind: alert.Decision, Severity: verdict.High, Agent: verdict.Agent{ID: agent}, Rule: "r"}, audit.Receipt{})
}

// A pager takes the alerts that fail does not refuse.
type pager struct {
	mu   sync.Mutex
	took []alert.Alert
}

func (p *pager) sink(fail func(alert.Alert) error) alert.Sink {
	return alert.Sink{Name: "pager", Send: func(_ context.Context, a alert.Alert) error {
		if fail != nil {
			if err := fail(a); err != nil {
				return err
			}
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.took = append(p.took, a)
		return nil
	}}
}

func (p *pager) after(d time.Duration) (agents []string, count int) {
	time.Sleep(d)
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, a := range p.took {
		agents, count = append(agents, a.Agent.ID), count+a.Count
	}
	return agents, count
}

func TestOneProcessDeliversEachAlert(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, p := store.NewMemory(), new(pager)
		var want []string
		for i := range 5 {
			o := open(t, s, p.sink(func(alert.Alert) error { time.Sleep(time.Second); return nil }))
			defer o.Close()
			want = append(want, fmt.Sprint(i))
			raise(o, want[i])
		}
		got, _ := p.after(time.Hour)
		assert.ElementsMatch(t, want, got)
	})
}

func TestDeliveryIsTriedAgainAfterARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, p := store.NewMemory(), new(pager)
		var tries atomic.Int32
		o := open(t, s, p.sink(func(alert.Alert) error { tries.Add(1); return errors.New("down") }))
		raise(o, "a")
		p.after(time.Minute)
		assert.EqualValues(t, 6, tries.Load())
		recent, err := o.Recent(t.Context(), 10)
		require.NoError(t, err)
		assert.Equal(t, map[string]string{"pager": "down"}, recent[0].Waiting)
		require.NoError(t, o.Close())

		defer open(t, s, p.sink(nil)).Close()
		_, count := p.after(time.Minute)
		require.Equal(t, 1, count)
		assert.Equal(t, recent[0].ID, p.took[0].ID)
	})
}

func TestASinkThatPanicsOrHangsHoldsUpNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, never := new(pager), make(chan struct{})
		defer close(never)
		o := open(t, store.NewMemory(),
			alert.Sink{Name: "hangs", Send: func(context.Context, alert.Alert) error { <-never; return nil }},
			p.sink(func(a alert.Alert) error {
				if a.Agent.ID == "poison" {
					panic("bad alert")
				}
				return nil
			}))
		raise(o, "poison")
		raise(o, "b")
		got, _ := p.after(0)
		assert.Equal(t, []string{"b"}, got)
		start := time.Now()
		require.NoError(t, o.Close())
		assert.Equal(t, 2*time.Second, time.Since(start))
	})
}

func TestAFloodIsGroupedAndCounted(t *testing.T) {
	for agents, most := range map[int]int{1: 4, 10_000: 41} {
		synctest.Test(t, func(t *testing.T) {
			p := new(pager)
			o := open(t, store.NewMemory(), p.sink(nil))
			defer o.Close()
			for i := range 50_000 {
				raise(o, fmt.Sprint(i%agents))
			}
			o.Raise(&alert.Alert{Kind: alert.Freeze, Agent: verdict.Agent{ID: "other"}}, audit.Receipt{})
			got, _ := p.after(0)
			assert.Contains(t, got, "other")
			got, count := p.after(time.Minute)
			assert.LessOrEqual(t, len(got)-1, most)
			assert.Equal(t, 50_001, count)
		})
	}
}

type flakyStore struct {
	store.Store
	down atomic.Bool
}

func (s *flakyStore) Update(ctx context.Context, fn func(store.Tx) error) error {
	if s.down.Load() {
		return errors.New("the disk is full")
	}
	return s.Store.Update(ctx, fn)
}

func TestAlertsWaitForTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, p := &flakyStore{Store: store.NewMemory()}, new(pager)
		o := open(t, s, p.sink(nil))
		defer o.Close()
		s.down.Store(true)
		raise(o, "a")
		p.after(time.Minute)
		s.down.Store(false)
		got, _ := p.after(2 * time.Second)
		assert.Equal(t, []string{"a"}, got)
	})
}

func TestWebhook(t *testing.T) {
	var header http.Header
	var body []byte
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header = r.Header
		if body, _ = io.ReadAll(r.Body); r.URL.Path == "/moved" {
			http.Redirect(w, r, "/", http.StatusFound)
		}
	}))
	defer server.Close()
	a := alert.Alert{ID: "A1", Text: "<!channel> & *you*\n\u202e", Index: 7}
	send := func(w alert.Webhook) error {
		sink, err := w.Sink()
		require.NoError(t, err)
		return sink.Send(t.Context(), a)
	}

	key := []byte("0123456789abcdef01234567")
	require.NoError(t, send(alert.Webhook{URL: server.URL, Secret: "whsec_" + base64.StdEncoding.EncodeToString(key)}))
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte("A1." + header.Get("webhook-timestamp") + "." + string(body)))
	assert.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), header.Get("webhook-signature"))
	var got alert.Alert
	require.NoError(t, json.Unmarshal(body, &got))
	assert.Equal(t, a, got)

	require.NoError(t, send(alert.Webhook{URL: server.URL, Slack: true}))
	var message struct {
		Text   string
		Blocks []struct{ Text struct{ Type string } }
	}
	require.NoError(t, json.Unmarshal(body, &message))
	assert.Equal(t, "[low] : &lt;!channel&gt; &amp; *you* \ufffd index=7", message.Text)
	assert.Equal(t, "plain_text", message.Blocks[0].Text.Type)

	require.ErrorContains(t, send(alert.Webhook{URL: server.URL + "/moved", Slack: true}), "302")
	err := send(alert.Webhook{URL: server.URL + "/token", Slack: true, Transport: brokenTransport{}})
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "token")
	for _, bad := range []alert.Webhook{{URL: server.URL}, {URL: "hooks", Slack: true}, {URL: server.URL, Secret: "whsec_!"}} {
		_, err := bad.Sink()
		assert.Error(t, err)
	}
}

type brokenTransport struct{}

func (brokenTransport) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("no route")
}

func TestSlog(t *testing.T) {
	var out strings.Builder
	sink := alert.Slog(slog.New(slog.NewTextHandler(&out, nil)))
	require.NoError(t, sink.Send(t.Context(), alert.Alert{Severity: verdict.Critical, Rule: "guard:leak", Index: 4}))
	assert.Regexp(t, `level=ERROR .*rule=guard:leak index=4`, out.String())
}

func Example() {
	paged := make(chan alert.Alert, 1)
	pager := alert.Sink{Name: "pager", Send: func(_ context.Context, a alert.Alert) error {
		paged <- a
		return nil
	}}
	// A gate has its own outbox: give it sinks in Config.Alerts.
	outbox, _ := alert.Open(store.NewMemory(), noLog, pager)
	defer outbox.Close()
	outbox.Raise(&alert.Alert{Kind: "sensor", Severity: verdict.High, Resource: "lidar-3", Text: "It has gone quiet."}, audit.Receipt{})
	fmt.Println(<-paged)
	// Output: [high] sensor: It has gone quiet. resource="lidar-3"
}
