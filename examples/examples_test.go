// Package examples_test runs the examples as a user would.
package examples_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
)

// output runs an example twice in one empty folder, and returns the second output.
func output(t *testing.T, name string) string {
	dir := t.TempDir()
	out, err := exec.Command("go", "build", "-o", dir, "./"+name).CombinedOutput()
	require.NoError(t, err, string(out))
	for range 2 {
		cmd := exec.Command(filepath.Join(dir, name))
		cmd.Dir = dir
		out, err = cmd.CombinedOutput()
		require.NoError(t, err, string(out))
	}
	return string(out)
}

func TestQuickstart(t *testing.T) {
	assert.Regexp(t, `40: refunded 40.*\n.*250: .*approval \(large-refund\).*\n.*900: .*denied \(refund-ceiling\)`, output(t, "quickstart"))
}

func TestBudget(t *testing.T) {
	out := output(t, "budget")
	assert.Equal(t, 2, strings.Count(out, "paid 4\n"))
	assert.Equal(t, 6, strings.Count(out, "(budget:spend)"))
	assert.Contains(t, out, "paid 2\n")
}

func TestTaint(t *testing.T) {
	assert.Regexp(t, `(?s)posted.*denied \(guard:leak\).*from read_customer.*approval \(guard:exposure\)`, output(t, "taint"))
}

func TestPoliciesPassTheirTests(t *testing.T) {
	files, err := filepath.Glob("*/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		p, err := policy.Load(file)
		require.NoError(t, err)
		review, err := enforce.Review(t.Context(), enforce.Config{Policy: p})
		require.NoError(t, err)
		assert.Empty(t, review.Failures, file)
		assert.Empty(t, review.Warnings, file)
		assert.Empty(t, review.Interpreted, file)
	}
}

func TestApproval(t *testing.T) {
	assert.Regexp(t, `^try 1: held .*\ntry 2: held .*\ninbox: 1 request.*\ntry 3: paid 900 to supplier-12\n$`, output(t, "approval"))
}
