package budget

import (
	"encoding/binary"
	"errors"
	"math"
)

const (
	loopSteps   = 64 // distinct steps that a Loop remembers
	loopVersion = 1
	loopHeader  = 2  // version, next
	loopStep    = 12 // call, result, count
)

// A Loop notices a session that is going round in circles. It is fed a hash of
// each finished call and of its result. Such a step is new unless it is among
// the last 64 new ones, so cycles of up to 64 steps are found.
//
// The zero value is ready for use. A Loop is a plain value of under 1 kB, and is
// not safe for concurrent use.
type Loop struct {
	most       uint32 // no count is higher
	used, next uint8
	repeated   bool // since the last new step; else only that step has a count
	calls      [loopSteps]uint32
	steps      [loopSteps]step
}

type step struct {
	result uint32
	count  uint32 // since the last new step, and since the call last gave another result
}

// Looping reports whether the call has given the same result repeats times,
// with no new step between or since. It is false if repeats is not positive.
func (l *Loop) Looping(call uint64, repeats int) bool {
	if repeats <= 0 || int64(l.most) < int64(repeats) {
		return false
	}
	c := foldHash(call)
	for i, known := range l.calls[:l.used] {
		if known == c && int64(l.steps[i].count) >= int64(repeats) {
			return true
		}
	}
	return false
}

// Add records a finished call.
func (l *Loop) Add(call, result uint64) {
	c, r := foldHash(call), foldHash(result)
	var same *step
	for i, known := range l.calls[:l.used] {
		if known != c {
			continue
		}
		if s := &l.steps[i]; s.result == r {
			same = s
		} else {
			s.count = 0
		}
	}
	if same != nil {
		same.count = min(same.count, math.MaxUint32-1) + 1
		l.most, l.repeated = max(l.most, same.count), true
		return
	}
	// Among many sessions each line of memory is a cache miss, so clear only what is set.
	l.steps[(l.next-1)%loopSteps].count = 0
	for i := 0; l.repeated && i < loopSteps; i++ {
		l.steps[i].count = 0
	}
	l.calls[l.next], l.steps[l.next] = c, step{r, 1}
	l.most, l.repeated = 1, false
	l.used, l.next = min(l.used+1, loopSteps), (l.next+1)%loopSteps
}

func foldHash(h uint64) uint32 { return uint32(h * 0x9e3779b97f4a7c15 >> 32) }

// MarshalBinary returns the loop's state. It never fails.
func (l *Loop) MarshalBinary() ([]byte, error) {
	b := append(make([]byte, 0, loopHeader+loopStep*int(l.used)), loopVersion, l.next)
	for i := range l.used {
		b = binary.LittleEndian.AppendUint32(b, l.calls[i])
		b = binary.LittleEndian.AppendUint32(b, l.steps[i].result)
		b = binary.LittleEndian.AppendUint32(b, l.steps[i].count)
	}
	return b, nil
}

// UnmarshalBinary restores a state from [Loop.MarshalBinary].
func (l *Loop) UnmarshalBinary(b []byte) error {
	if len(b) < loopHeader || b[0] != loopVersion {
		return errors.New("budget: loop state of an unknown version")
	}
	next, steps := b[1], b[loopHeader:]
	used := len(steps) / loopStep
	if len(steps)%loopStep != 0 || used > loopSteps || next >= loopSteps || used < loopSteps && int(next) != used {
		return errors.New("budget: damaged loop state")
	}
	*l = Loop{used: uint8(used), next: next, repeated: true}
	for i := range used {
		number := func(n int) uint32 { return binary.LittleEndian.Uint32(steps[i*loopStep+4*n:]) }
		l.calls[i], l.steps[i] = number(0), step{number(1), number(2)}
		l.most = max(l.most, l.steps[i].count)
	}
	return nil
}
