//go:build unix

package audit_test

import (
	"os"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
)

// spare leaves the process n file descriptors, until restore is called.
func spare(t *testing.T, n int) (restore func()) {
	var usual syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 128, Max: usual.Max}))
	var taken []*os.File
	for f, err := os.Open(os.DevNull); err == nil; f, err = os.Open(os.DevNull) {
		taken = append(taken, f)
	}
	for _, f := range taken[:n] {
		f.Close()
	}
	return func() {
		require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual))
		for _, f := range taken[n:] {
			f.Close()
		}
	}
}

func TestRecoversFromALackOfDescriptors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := audit.Dir(t.TempDir())
		l, failures := open(t, s, audit.Options{}), 0
		large := &audit.Content{Args: make([]byte, 4<<20)} // so that the next append starts a segment
		var want, got []audit.ID
		for n := range 6 {
			want = append(want, decide(t, l, "a", large).ID)
			restore := spare(t, n)
			r, err := l.Decide(decision("a"), &audit.Content{Args: args})
			if want = append(want, r.ID); err == nil {
				err = l.Flush(t.Context())
			}
			restore()
			if err != nil {
				failures++
				assert.ErrorIs(t, err, audit.ErrUnavailable)
				assert.ErrorIs(t, err, syscall.EMFILE)
			}
			require.NoError(t, l.Flush(t.Context()), "after a time with %d", n)
		}
		assert.GreaterOrEqual(t, failures, 3)
		for _, e := range entries(t, s, audit.Query{}) {
			got = append(got, e.ID)
		}
		assert.Equal(t, want, got)
		assert.EqualValues(t, len(want), verify(t, s).Kept)
	})
}
