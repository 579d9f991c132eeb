package budget

import (
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// loopRuns returns how many of 1000 steps run before one is refused. The state
// is stored and read back after each.
func loopRuns(t *testing.T, step func(i uint64) (call, result uint64)) int {
	var l Loop
	for i := range 1000 {
		call, result := step(uint64(i))
		if l.Looping(call, 5) {
			assert.False(t, l.Looping(1<<40, 5), "another call may run")
			assert.False(t, l.Looping(call, 0))
			l.Add(1<<40, 0)
			assert.False(t, l.Looping(call, 5), "something new ends the loop")
			return i
		}
		l.Add(call, result)
		data, err := l.MarshalBinary()
		require.NoError(t, err)
		l = Loop{}
		require.NoError(t, l.UnmarshalBinary(data))
	}
	return 1000
}

func TestLoop(t *testing.T) {
	for name, c := range map[string]struct {
		step func(i uint64) (call, result uint64)
		runs int
	}{
		"repeat": {func(uint64) (uint64, uint64) { return 0, 0 }, 5},
		// The last call of the first round is the last new one, and the first to have run five times since.
		"to and fro":       {func(i uint64) (uint64, uint64) { return i % 2, 7 }, 11},
		"long cycle":       {func(i uint64) (uint64, uint64) { return i % 64, 7 }, 64*6 - 1},
		"too long a cycle": {func(i uint64) (uint64, uint64) { return i % 65, 7 }, 1000},
		"stuck after work": {func(i uint64) (uint64, uint64) { return min(i, 500), 7 }, 505},
		"polling":          {func(i uint64) (uint64, uint64) { return 1, i/5*2 + i%5/4 }, 1000},
		"flapping answer":  {func(i uint64) (uint64, uint64) { return 1, i % 2 }, 1000},
		"sleep and poll":   {func(i uint64) (uint64, uint64) { return i % 2, i % 2 * i }, 1000},
		"edit and test":    {func(i uint64) (uint64, uint64) { return i % 2 * i, 7 }, 1000},
		"edit and undo":    {func(i uint64) (uint64, uint64) { return i % 2 * (i % 4), 7 }, 14},
	} {
		assert.Equal(t, c.runs, loopRuns(t, c.step), name)
	}
}

func TestLoopState(t *testing.T) {
	var l Loop
	assert.Less(t, unsafe.Sizeof(l), uintptr(1000))
	for _, bad := range [][]byte{nil, {2, 0}, {1, 1}, {1, 0, 0}, append([]byte{1, 0}, make([]byte, 65*loopStep)...)} {
		assert.Error(t, l.UnmarshalBinary(bad))
	}
}

// FuzzLoop reads steps as a stored state, and as calls for a Loop and for its plain twin.
func FuzzLoop(f *testing.F) {
	f.Add([]byte{1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 3, 0, 0, 0})
	f.Add([]byte("abababcabababbbbc`c`ccc"))
	f.Fuzz(func(t *testing.T, steps []byte) {
		var l, read Loop
		if read.UnmarshalBinary(steps) == nil {
			again, _ := read.MarshalBinary()
			require.Equal(t, steps, again)
		}
		var recent []byte
		counts := map[byte]int{}
		for _, s := range steps {
			l.Add(uint64(s>>1), uint64(s&1))
			if !slices.Contains(recent[max(len(recent)-loopSteps, 0):], s) {
				recent, counts = append(recent, s), map[byte]int{}
			}
			counts[s], counts[s^1] = counts[s]+1, 0
			for _, c := range steps[:min(len(steps), 8)] {
				most := max(counts[c], counts[c^1])
				require.Equal(t, most > 0, l.Looping(uint64(c>>1), most))
				require.False(t, l.Looping(uint64(c>>1), most+1))
			}
		}
	})
}

func BenchmarkLoop(b *testing.B) {
	var l Loop
	for i := uint64(0); b.Loop(); i++ {
		l.Looping(i, 5)
		l.Add(i, i)
	}
}
