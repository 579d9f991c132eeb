package fleettest

import (
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/console"
	"github.com/stilegate/stilegate/enforce/server"
	"github.com/stilegate/stilegate/internal/pgtemp"
	"github.com/stilegate/stilegate/verdict"
)

// One node's console oversees the calls of another, on a clock that neither has.
func testConsole(t *testing.T, database *pgtemp.Server, url string) {
	var ahead atomic.Int64
	ahead.Store(int64(-100 * time.Hour))
	const source = capped + "tools: {wire: {irreversible: true}}"
	configs := [2]enforce.Config{configure(t, url, source), configure(t, url, source)}
	for i := range configs {
		configs[i].Store = elsewhere{configs[i].Store, &ahead}
	}
	worker, office := open(t, configs[0]), open(t, configs[1])
	do := session(t, worker, "s")
	require.Empty(t, do("pay", 4321))
	require.Equal(t, verdict.GuardIrreversible, do("wire", 1))
	require.NoError(t, worker.Log().Flush(t.Context()))

	link, err := console.Link(t.Context(), worker, nil, "http://localhost")
	require.NoError(t, err)
	_, token, _ := strings.Cut(link, "link=")
	handler := console.New(office, console.Config{})
	ask := func(method, path string) *httptest.ResponseRecorder {
		r, w := httptest.NewRequest(method, "http://localhost/"+path, nil), httptest.NewRecorder()
		r.Header.Set("Authorization", "Bearer "+token)
		handler.ServeHTTP(w, r)
		return w
	}
	find := func(method, path, pattern string) string {
		w := ask(method, path)
		require.Equal(t, http.StatusOK, w.Code, w.Body.String())
		found := regexp.MustCompile(pattern).FindStringSubmatch(w.Body.String())
		require.NotNil(t, found, w.Body.String())
		return html.UnescapeString(found[len(found)-1])
	}
	token = find("POST", "signin", `data-token="(\w+)"`)
	find("GET", "view/decisions", `4321`)
	find("GET", "view/budgets", `spend`)
	find("GET", "view/versions", `Versions`)
	require.Eventually(t, func() bool {
		return strings.Contains(ask("GET", "view/alerts").Body.String(), "waits for approval")
	}, 20*time.Second, 10*time.Millisecond)

	require.NoError(t, database.Restart())
	require.Eventually(t, func() bool {
		return ask("GET", "view/inbox").Code == http.StatusOK && office.Log().Flush(t.Context()) == nil
	}, 20*time.Second, 10*time.Millisecond)
	find("POST", find("GET", "view/inbox", `"(act/reject[^"]+)"`), `Rejected`)
	find("POST", "act/freeze?extent=agent&name=agent", `Froze`)
	require.Eventually(t, func() bool { return do("look", 0) == verdict.GuardFrozen }, 20*time.Second, 10*time.Millisecond)

	_, err = server.Issue(t.Context(), office, server.Credential{Agent: verdict.Agent{ID: "a"}, Expires: office.Store().Now().Add(time.Hour)})
	assert.NoError(t, err)
	ahead.Add(int64(console.SessionLife))
	assert.Equal(t, http.StatusUnauthorized, ask("GET", "view/inbox").Code)
}
