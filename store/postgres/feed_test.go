package postgres

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/internal/pgtest"
)

// Above jit_above_cost the server compiles a query each time, and every node asks this one all the time.
func TestALookForChangesIsCheapToPlanWithoutStatistics(t *testing.T) {
	url := pgtest.Database(t, pgtest.Server(t))
	open(t, url)
	pool := pgtest.Pool(t, url)
	_, err := pool.Exec(t.Context(), `INSERT INTO stilegate_changes SELECT generate_series(1, 8192), '{key}'`)
	require.NoError(t, err)

	var plans []struct {
		Plan struct {
			Cost float64 `json:"Total Cost"`
		}
	}
	require.NoError(t, pool.QueryRow(t.Context(), "EXPLAIN (FORMAT JSON) "+selectChanges, 8000).Scan(&plans))
	assert.Less(t, plans[0].Plan.Cost, 10_000.0)
}
