package policy_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// compile compiles a policy from all but its name.
func compile(t testing.TB, body string) *policy.Policy {
	t.Helper()
	p, err := policy.Compile([]byte("name: test\n" + body))
	require.NoError(t, err)
	return p
}

func desk(t testing.TB) *policy.Policy {
	t.Helper()
	p, err := policy.Load("testdata/desk.yaml")
	require.NoError(t, err)
	return p
}

func object(t testing.TB, text string) (v map[string]any) {
	t.Helper()
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	require.NoError(t, d.Decode(&v))
	return v
}

func call(t testing.TB, tool, args string) *verdict.Action {
	t.Helper()
	return &verdict.Action{Tool: tool, Args: object(t, args)}
}
