package enforce_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

const onDisk = allowAll + "rules:\n  - id: ceiling\n    verdict: deny\n    when: args.amount < 500\n"

func deskOnFile(t *testing.T, noReload bool) (d *desk, path string) {
	path = filepath.Join(t.TempDir(), "stilegate.yaml")
	require.NoError(t, os.WriteFile(path, []byte(onDisk), 0o600))
	config := inMemory(t, allowAll)
	var err error
	config.Policy, err = policy.Load(path)
	require.NoError(t, err)
	config.NoReload = noReload
	d = openDesk(t, config)
	d.keepsItsPolicy()
	return d, path
}

// enforcesAfter waits on the clock of a synctest bubble.
func (d *desk) enforcesAfter(pause time.Duration, src string) {
	d.t.Helper()
	time.Sleep(pause)
	synctest.Wait()
	require.Equal(d.t, src, d.Policy().Source())
}

// takesUp asserts that a file goes live after its quiet second, and not before.
func (d *desk) takesUp(src string) {
	d.t.Helper()
	d.enforcesAfter(time.Second-time.Millisecond, d.Policy().Source())
	d.enforcesAfter(101*time.Millisecond, src)
}

func (d *desk) keepsItsPolicy() {
	d.t.Helper()
	d.enforcesAfter(5*time.Second, onDisk)
}

func TestReloadAfterAnEditorsSave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, path := deskOnFile(t, false)
		require.NoError(t, os.Rename(path, path+"~"))
		require.NoError(t, os.WriteFile(path+".tmp", []byte(allowAll+noPay), 0o600))
		require.NoError(t, os.Rename(path+".tmp", path))
		d.takesUp(allowAll + noPay)
		d.refuses("pay", "", verdict.Deny, "no-pay")
		assert.Empty(t, d.alerts())
	})
}

func TestReloadKeepsTheLastGoodVersion(t *testing.T) {
	for cause, text := range map[string]string{
		"stilegate.yaml:3": allowAll + "rulez: []\n",
		"tests fail":       allowAll + "tests: [{tool: pay, want: deny}]\n",
		"middle of a line": strings.TrimSuffix(onDisk, "0\n"),
		"reading":          "",
	} {
		synctest.Test(t, func(t *testing.T) {
			d, path := deskOnFile(t, false)
			if require.NoError(t, os.Remove(path)); text != "" {
				require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
			}
			d.keepsItsPolicy()
			require.Len(t, d.alerts(), 1, cause)
			assert.Contains(t, d.alerts()[0].Text, cause)
			d.refuses("pay", `{"amount":90}`, verdict.Deny, "ceiling")

			require.NoError(t, os.WriteFile(path, []byte(allowAll), 0o600))
			d.takesUp(allowAll)
			assert.Len(t, d.alerts(), 1)
		})
	}
}

func TestReloadWaitsForAWriterThatStalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if runtime.GOOS != "linux" {
			t.Skip("only Linux tells whether a file is open for writing")
		}
		d, path := deskOnFile(t, false)
		f, err := os.Create(path)
		require.NoError(t, err)
		_, err = f.WriteString(allowAll)
		require.NoError(t, err)
		d.keepsItsPolicy()
		_, err = f.WriteString(noPay)
		require.NoError(t, err)
		require.NoError(t, f.Close())
		d.takesUp(allowAll + noPay)
	})
}

func TestNoReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, path := deskOnFile(t, true)
		require.NoError(t, os.WriteFile(path, []byte(allowAll), 0o600))
		d.keepsItsPolicy()
	})
}
