// Package layout_test holds the packages to their order.
package layout_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/stilegate/stilegate/"

// rows go from the bottom up. A package imports only from the rows below its own.
var rows = [][]string{
	{"verdict", "store"},
	{"policy", "identity", "identity/person", "budget", "taint", "audit", "store/sqlite", "store/postgres", "store/storetest"},
	{
		"enforce/approval", "enforce/alert", "enforce/sandbox", "policy/registry", "policy/analysis",
		"audit/evidence", "audit/postgres", "audit/audittest",
	},
	{"enforce"},
	{"enforce/replay"},
	{"enforce/mcp", "enforce/openshell", "enforce/console", "enforce/otel"},
	{"enforce/server"},
	{"cmd/stilegate"},
}

func rowOf(name string) int {
	return slices.IndexFunc(rows, func(row []string) bool { return slices.Contains(row, name) })
}

// dependencies returns all that a package links.
func dependencies(t *testing.T, name string) []string {
	out, err := exec.Command("go", "list", "-f", `{{join .Deps " "}}`, module+name).Output()
	require.NoError(t, err)
	return strings.Fields(string(out))
}

func TestPackagesImportOnlyFromBelow(t *testing.T) {
	for row, names := range rows {
		for _, name := range names {
			for _, dependency := range dependencies(t, name) {
				if below, ours := strings.CutPrefix(dependency, module); ours && !strings.Contains(below, "internal/") {
					assert.True(t, rowOf(below) >= 0 && rowOf(below) < row, "%s links %s", name, below)
				}
			}
		}
	}
}

func TestTheGateLinksNoServerOrDatabaseClient(t *testing.T) {
	linked := strings.Join(dependencies(t, "enforce"), " ")
	assert.Contains(t, linked, module+"store/sqlite")
	assert.NotRegexp(t, `opentelemetry|google.golang.org/grpc|prometheus|modelcontextprotocol|jsonschema|jackc|internal/pg`, linked)
}
