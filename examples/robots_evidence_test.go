package examples_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit/evidence"
)

func TestRobotsExportsItsSafetyCase(t *testing.T) {
	dir := t.TempDir()
	out, err := exec.Command("go", "run", "./robots", "-out", dir).CombinedOutput()
	require.NoError(t, err, string(out))
	assert.FileExists(t, filepath.Join(dir, "safety-case.html"))
	file, err := os.ReadFile(filepath.Join(dir, "safety-case.json"))
	require.NoError(t, err)
	_, bundle, err := evidence.Parse(file)
	require.NoError(t, err)
	c, err := bundle.Check(string(regexp.MustCompile(`--key (\S+)`).FindSubmatch(out)[1]))
	require.NoError(t, err)

	assert.Empty(t, c.Gaps)
	assert.Equal(t, []*evidence.Enforcer{{Name: "controller-7", Bound: 1, Honoured: 1}}, c.Obedience.Enforcers)
	require.Len(t, c.Versions, 2)
	var signed []string
	for _, step := range c.Versions[1].Steps {
		for _, s := range step.Signers {
			signed = append(signed, step.Kind+" "+s.Name)
		}
	}
	assert.Equal(t, []string{"written controls-engineer", "promoted plant-manager", "promoted safety-officer", "promoted auditor"}, signed)
}
