package disk

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func framed(first, durable int64, batch string) []byte {
	return append(frame{first, 1, durable, []byte(batch)}.appendHeader(nil), batch...)
}

func batches(t *testing.T, j *Journal) (all []string) {
	require.NoError(t, j.Read(0, func(_ int64, batch []byte) error {
		all = append(all, string(batch))
		return nil
	}))
	return all
}

func TestAWriteTornAtEachByte(t *testing.T) {
	dir := t.TempDir()
	path, whole := filepath.Join(dir, segmentName(0)), framed(0, 0, "whole")
	torn := framed(1, 1, "the torn batch")
	for n := range len(torn) {
		for name, tail := range map[string][]byte{
			"at the end of the file": torn[:n],
			"before zeros":           slices.Concat(torn[:n], make([]byte, 100)),
			"by a loss of power":     slices.Concat(make([]byte, n+1), torn[n+1:], framed(2, 1, "never synced")),
		} {
			require.NoError(t, os.WriteFile(path, whole, 0o600))
			j := NewJournal(dir)
			if name != "by a loss of power" { // j outlives the writer
				_, err := j.Append(nil, 0, false)
				require.NoError(t, err)
			}
			require.NoError(t, os.WriteFile(path, slices.Concat(whole, tail), 0o600))
			assert.Equal(t, []string{"whole"}, batches(t, j))
			first, err := j.Append([]byte("just as long.."), 1, false)
			require.NoError(t, err)
			assert.EqualValues(t, 1, first)
			assert.Equal(t, []string{"whole", "just as long.."}, batches(t, j), "byte %d, %s", n, name)
			require.NoError(t, j.Close())
		}
	}
}

func TestWritersFollowEachOtherAcrossSegments(t *testing.T) {
	dir := t.TempDir()
	writers := []*Journal{NewJournal(dir), NewJournal(dir)}
	for i := range int64(40) {
		j := writers[i/9%2]
		first, err := j.Append(bytes.Repeat([]byte{1}, 1+int(i%2)<<21), 1, i%3 == 0)
		require.NoError(t, err)
		require.Equal(t, i, first)
		require.NoError(t, j.Trim(i))
	}
	firsts, err := writers[0].segments()
	require.NoError(t, err)
	assert.Len(t, firsts, 1)
	assert.NoError(t, writers[0].Close())
	assert.NoError(t, writers[1].Close())
}

func FuzzScan(f *testing.F) {
	f.Add(slices.Concat(framed(0, 0, "a"), []byte("damage"), framed(2, 1, "c"), framed(3, 3, "d")))
	f.Fuzz(func(t *testing.T, data []byte) {
		next := int64(0)
		offset, end, err := scan(data, 0, func(f frame) error {
			require.GreaterOrEqual(t, f.first, next)
			next = f.first + f.n
			return nil
		})
		require.NoError(t, err)
		require.Equal(t, next, end)
		require.LessOrEqual(t, offset, len(data))
	})
}
