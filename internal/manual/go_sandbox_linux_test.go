package manual_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCommands(t *testing.T) {
	need(t, "git")
	ctx, gate := inSession(t, "name: builds\ndefault: allow\nroles: {coder: {commands: [git status, echo, touch], write: ['**']}}", "coder")
	require.NoError(t, exec.Command("git", "init").Run())
	script, existing := "echo built", exec.Command("touch", "made")

	out, err := gate.Command(ctx, "git", "status").Output()
	require.NoError(t, err)
	assert.Contains(t, string(out), "No commits yet")
	out, err = gate.Command(ctx, "sh", "-c", script).CombinedOutput()
	require.NoError(t, err)
	assert.Equal(t, "built\n", string(out))
	err = gate.Wrap(ctx, existing).Run()
	require.NoError(t, err)
	assert.FileExists(t, "made")
}
