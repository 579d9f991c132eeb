package enforce_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

func TestTheStateFolderIsPrivateAndHoldsNoClearText(t *testing.T) {
	dir := t.TempDir()
	d := openDesk(t, enforce.Config{Dir: dir, Policy: compile(t, vault+`
remember: [{name: last, when: tool == "read", key: result, value: result}]
budgets: [{id: each, when: tool == "summarize", key: args.text, cap: 1, per: fleet}]`)})
	d.runs("read", "", payroll)
	d.runs("summarize", carrying(payroll), payroll)
	d.refuses("summarize", carrying(payroll), verdict.Deny, "budget:each")
	d.refuses("post", carrying(payroll), verdict.Deny, "guard:leak")

	inspect := func() {
		require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
			info, err := entry.Info()
			if err != nil {
				return nil // the log replaces files as it goes
			}
			assert.True(t, runtime.GOOS == "windows" || info.Mode().Perm()&0o077 == 0, "%s is %s", path, info.Mode())
			data, _ := os.ReadFile(path)
			assert.False(t, bytes.Contains(data, []byte("harbour")), path)
			return nil
		}))
	}
	inspect()
	require.NoError(t, d.Close())
	inspect()
}

func TestAnotherSecretIsAnError(t *testing.T) {
	config := enforce.Config{Policy: compile(t, allowAll), Dir: t.TempDir(), Secret: bytes.Repeat([]byte{1}, 32)}
	require.NoError(t, open(t, config).Close())
	for want, secret := range map[string][]byte{
		"another":       bytes.Repeat([]byte{2}, 32),
		"at least 32":   {1},
		"but no secret": nil,
	} {
		wrong := config
		wrong.Secret = secret
		_, err := enforce.Open(t.Context(), wrong)
		assert.ErrorContains(t, err, want)
	}
	openDesk(t, config).runs("get", "", "")
}

func TestGatesRaceToMakeOneFolder(t *testing.T) {
	config := enforce.Config{Policy: compile(t, allowAll), Dir: filepath.Join(t.TempDir(), "state")}
	var gates sync.WaitGroup
	for range 4 {
		gates.Go(func() {
			d := openDesk(t, config)
			d.runs("get", "", "")
			assert.NoError(t, d.Close())
		})
	}
	gates.Wait()
	assert.Len(t, entries(t, open(t, config), config, audit.KindDecision), 4)
}

func TestALostStoreIsAnError(t *testing.T) {
	for name, lose := range map[string]func(string) error{
		"deleted": os.Remove,
		"emptied": func(path string) error { return os.Truncate(path, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			config := enforce.Config{Policy: compile(t, allowAll), Dir: t.TempDir()}
			gate := open(t, config)
			require.NoError(t, gate.Freeze(t.Context(), verdict.Frozen{Extent: verdict.PerFleet}))
			require.NoError(t, gate.Close())
			path := filepath.Join(config.Dir, "state.db")
			backup, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, lose(path))

			_, err = enforce.Open(t.Context(), config)
			require.ErrorContains(t, err, "state.db is missing or empty")
			_, err = enforce.Open(t.Context(), enforce.Config{Dir: config.Dir})
			require.ErrorContains(t, err, "state.db is missing or empty", "and not that it has no policy")
			_, err = enforce.Attach(t.Context(), config)
			require.ErrorContains(t, err, "put the file back")
			storage, secret, err := config.Audit()
			require.NoError(t, err)
			_, err = audit.Verify(t.Context(), storage, audit.VerifyOptions{Secret: secret})
			require.NoError(t, errors.Join(err, storage.Close()))

			require.NoError(t, os.WriteFile(path, backup, 0o600))
			frozen, err := open(t, config).Frozen(t.Context())
			require.NoError(t, err)
			assert.Len(t, frozen, 1)
		})
	}
}

func TestALostLogIsAnError(t *testing.T) {
	config := enforce.Config{Policy: compile(t, allowAll), Dir: t.TempDir()}
	require.NoError(t, open(t, config).Close())
	for _, part := range []string{"log", "journal", "kept"} {
		require.NoError(t, os.RemoveAll(filepath.Join(config.Dir, part)))
	}
	_, err := enforce.Open(t.Context(), config)
	require.ErrorContains(t, err, "log/checkpoint is missing")
}

func TestAStoreOfOnesOwnNeedsNoFile(t *testing.T) {
	config := enforce.Config{Policy: compile(t, allowAll), Dir: t.TempDir()}
	for range 2 {
		config.Store = store.NewMemory()
		require.NoError(t, open(t, config).Close())
	}
}
