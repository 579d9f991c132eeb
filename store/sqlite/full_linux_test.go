package sqlite

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFileThatCannotGrowIsExplained(t *testing.T) {
	var was syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &was))
	path := newPath(t)
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 16 << 10, Max: was.Max}))
	_, err := Open(path)
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &was))
	require.ErrorContains(t, err, "disk is full")
	open(t, path)
}
