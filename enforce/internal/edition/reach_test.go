package edition_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/edition"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/policy"
)

func open(t *testing.T, src string) *edition.Edition {
	p, err := policy.Compile([]byte(src))
	require.NoError(t, err)
	resolver, err := canon.NewResolver(t.TempDir(), "")
	require.NoError(t, err)
	e, err := edition.New(p, edition.Site{Resolver: resolver})
	require.NoError(t, err)
	return e
}

func TestHandoffKeepsTheStricterSandbox(t *testing.T) {
	e := open(t, `{name: t, roles: {
  none: {sandbox: none, delegates: ["*"]}, kernel: {delegates: ["*"]}, gvisor: {sandbox: gvisor, delegates: ["*"]}}}`)
	var r *edition.Reach
	for _, step := range [][2]string{{"none", "none"}, {"kernel", "kernel"}, {"none", "kernel"}, {"gvisor", "gvisor"}, {"kernel", "gvisor"}} {
		r = e.Grant(r, &identity.Link{Role: step[0]})
		require.Nil(t, r.Denial)
		assert.Equal(t, step[1], r.Role.Sandbox)
	}
}

func TestAMissingRoleIsToldFromAnUnknownOne(t *testing.T) {
	e := open(t, `{name: t, default: allow, roles: {billing: {tools: [refund]}}}`)
	for role, want := range map[string]string{"": "without a role", "biling": `no role "biling"`} {
		assert.Contains(t, e.Grant(nil, &identity.Link{Role: role}).Denial.Reason, want)
	}
}
