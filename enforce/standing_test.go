package enforce

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/policy"
)

func TestHandoffKeepsTheStricterSandbox(t *testing.T) {
	p, err := policy.Compile([]byte(`{name: t, roles: {
  none: {sandbox: none, delegates: ["*"]}, kernel: {delegates: ["*"]}, gvisor: {sandbox: gvisor, delegates: ["*"]}}}`))
	require.NoError(t, err)
	e, err := DryRun(t.Context(), Config{Policy: p})
	require.NoError(t, err)
	defer e.Close()

	ctx := t.Context()
	for _, step := range [][2]string{{"none", "none"}, {"kernel", "kernel"}, {"none", "kernel"}, {"gvisor", "gvisor"}, {"kernel", "gvisor"}} {
		var s *Session
		ctx, s, err = e.gate.Start(ctx, SessionConfig{Role: step[0]})
		require.NoError(t, err)
		assert.Equal(t, step[1], s.reach.Load().role.Sandbox)
	}
}

func TestAMissingRoleIsToldFromAnUnknownOne(t *testing.T) {
	p, err := policy.Compile([]byte(`{name: t, default: allow, roles: {billing: {tools: [refund]}}}`))
	require.NoError(t, err)
	e, err := DryRun(t.Context(), Config{Policy: p})
	require.NoError(t, err)
	defer e.Close()

	for role, want := range map[string]string{"": "without a role", "biling": `no role "biling"`} {
		ctx, _, err := e.gate.Start(t.Context(), SessionConfig{Role: role})
		require.NoError(t, err)
		assert.Contains(t, e.gate.Check(ctx, "refund", "{}").Reason, want)
	}
}
