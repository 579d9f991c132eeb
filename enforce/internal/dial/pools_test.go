package dial

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAProxyIsOnlyForTunnelsToListedHosts(t *testing.T) {
	var dialled []string
	pools, err := NewPools(&http.Transport{
		Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy.test:3128"}),
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			dialled = append(dialled, address)
			return nil, errors.New("only recorded")
		},
	})
	require.NoError(t, err)
	request := func(url string) *http.Request {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		require.NoError(t, err)
		return req
	}
	assert.True(t, pools.Proxied(request("https://api.test"), false))
	assert.True(t, pools.Proxied(request("http://api.test"), true))
	assert.False(t, pools.Proxied(request("https://api.test"), true))
	_, err = pools.For(true).RoundTrip(request("https://api.test")) //nolint:bodyclose // there is none
	require.ErrorContains(t, err, "only recorded")
	assert.Equal(t, []string{"proxy.test:3128"}, dialled)
}
