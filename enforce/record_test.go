package enforce_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/verdict"
)

func TestWhereARequestToAModelWentIsKeptWithoutItsQuery(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	d := newDesk(t, "name: closed")
	request, err := http.NewRequestWithContext(d.ctx, http.MethodPost, server.URL+"/v1/messages?key=hunter2",
		strings.NewReader(`{"model":"m","max_tokens":5,"messages":[{"role":"user","content":"hello"}]}`))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	if response, err := d.Transport(nil).RoundTrip(request); err == nil {
		require.NoError(t, response.Body.Close())
	}
	e := d.entries(audit.KindDecision)[0]
	require.Equal(t, verdict.Deny, e.Decision.Verdict)
	assert.Empty(t, e.Content.Args)
	assert.JSONEq(t, `{"url":"`+server.URL+`/v1/messages"}`, string(e.Content.Data))
	assert.NotContains(t, string(e.Raw), "/v1/messages")
}
