// Package layout_test holds the packages to their order, and to their documentation.
package layout_test

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	module = "github.com/stilegate/stilegate/"
	root   = "../.."
)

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

func TestEveryPublicPackageHasARow(t *testing.T) {
	// These hold tests, programs to copy, or a comment, and nothing to import.
	outside := regexp.MustCompile(`internal/|^examples|^enforce/(fault|fleet)test$`)
	list := exec.Command("go", "list", "./...")
	list.Dir = root
	out, err := list.Output()
	require.NoError(t, err)
	var public []string
	for path := range strings.FieldsSeq(string(out)) {
		if name, below := strings.CutPrefix(path, module); below && !outside.MatchString(name) {
			public = append(public, name)
		}
	}
	assert.ElementsMatch(t, slices.Concat(rows...), public)
}

// An example of these needs a server or a test, so it is compiled and not run.
var compiledOnly = []string{"store/postgres", "audit/postgres", "store/storetest", "audit/audittest"}

func TestEveryLibraryHasACommentAndAnExample(t *testing.T) {
	for _, name := range slices.Concat(rows[:len(rows)-1]...) {
		paths, err := filepath.Glob(filepath.Join(root, name, "*.go"))
		require.NoError(t, err)
		set, files := token.NewFileSet(), make([]*ast.File, len(paths))
		for i, path := range paths {
			files[i], err = parser.ParseFile(set, path, nil, parser.ParseComments)
			require.NoError(t, err)
		}
		examples := doc.Examples(files...)
		runs := slices.ContainsFunc(examples, func(e *doc.Example) bool { return e.Output != "" })
		assert.True(t, runs || len(examples) > 0 && slices.Contains(compiledOnly, name), "%s has no example with output", name)

		pkg, err := doc.NewFromFiles(set, files, module+name)
		require.NoError(t, err)
		assert.Regexp(t, `^Package `+pkg.Name+` `, pkg.Doc)
		if !strings.HasSuffix(name, "test") { // a test kit's spec is its interface's
			assert.Regexp(t, `\.\s+\S`, pkg.Doc, "%s needs a comment of more than one sentence", name)
		}
	}
}
