package enforce_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

func TestEachMeaningOfAPathMustBeInScope(t *testing.T) {
	config := inMemory(t, allowAll+`
roles: {clerk: {tools: [open], read: [data/**]}}
tools: {open: {reads: args.path}, cat: {as: file.read, from: {path: file}}}`)
	config.Root = t.TempDir()
	d := openDesk(t, config)
	from := func(dir string) enforce.Hook {
		return enforce.Hook{Meanings: func(path string) []string { return []string{filepath.Join(dir, path)} }}
	}
	for tool, args := range map[string]string{"open": `{"path":"data/a"}`, "cat": `{"file":"data/a"}`} {
		call, err := d.Begin(d.ctx, tool, args, from(config.Root))
		require.NoError(t, err)
		_, err = call.End(nil, nil)
		require.NoError(t, err)
		_, err = d.Begin(d.ctx, tool, args, from(config.Root), from(t.TempDir()))
		refusal(t, err, verdict.Deny, verdict.GuardScope)
	}
}
