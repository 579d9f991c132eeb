package faulttest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
)

func TestASocketsTimeoutHoldsWhateverTheStoresClockSays(t *testing.T) {
	const timeout = 500 * time.Millisecond
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if assert.NoError(t, err) {
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
			_ = conn.SetDeadline(time.Now().Add(20 * timeout))
			_, _ = io.Copy(io.Discard, conn)
		}
	}))
	t.Cleanup(server.Close)
	for _, jump := range []time.Duration{-time.Hour, time.Hour} {
		t.Run(jump.String(), func(t *testing.T) {
			t.Parallel()
			d, skew := deskInMemory(t), new(atomic.Int64)
			skew.Store(int64(jump))
			d.config.Store = skewedStore{d.config.Store, skew}
			d.enforce(fmt.Sprintf(`{name: p, default: allow, inside: {hosts: [%q]}, rules: [{id: brief, verdict: conditional, conditions: {timeout: %s}}]}`,
				server.Listener.Addr(), timeout))
			require.NoError(t, d.open())
			defer d.gate.Close()
			ctx, _, err := d.gate.Start(t.Context(), enforce.SessionConfig{})
			require.NoError(t, err)
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
			require.NoError(t, err)
			request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}}

			began := time.Now()
			response, err := d.gate.Transport(nil).RoundTrip(request)
			require.NoError(t, err)
			defer response.Body.Close()
			_, _ = io.Copy(io.Discard, response.Body)
			assert.WithinRange(t, time.Now(), began.Add(timeout*9/10), began.Add(19*timeout))
		})
	}
}
