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
	calls   [loopSteps]uint32
	results [loopSteps]uint32
	counts  [loopSteps]uint32 // since the last new step, and since the call last gave another result
	most    uint32            // no count is higher
	used    uint8
	next    uint8
}

// Looping reports whether the call has given the same result repeats times,
// with no new step between or since. It is false if repeats is not positive.
func (l *Loop) Looping(call uint64, repeats int) bool {
	if repeats <= 0 || int64(l.most) < int64(repeats) {
		return false
	}
	c := foldHash(call)
	for i, known := range l.calls[:l.used] {
		if known == c && int64(l.counts[i]) >= int64(repeats) {
			return true
		}
	}
	return false
}

// Add records a finished call.
func (l *Loop) Add(call, result uint64) {
	c, r := foldHash(call), foldHash(result)
	step := -1
	for i, known := range l.calls[:l.used] {
		if known != c {
			continue
		}
		if l.results[i] == r {
			step = i
		} else {
			l.counts[i] = 0
		}
	}
	if step < 0 {
		step = int(l.next)
		l.next = (l.next + 1) % loopSteps
		l.used = min(l.used+1, loopSteps)
		l.calls[step], l.results[step] = c, r
		l.counts, l.most = [loopSteps]uint32{}, 0
	}
	l.counts[step] = min(l.counts[step], math.MaxUint32-1) + 1
	l.most = max(l.most, l.counts[step])
}

func foldHash(h uint64) uint32 { return uint32(h * 0x9e3779b97f4a7c15 >> 32) }

// MarshalBinary returns the loop's state. It never fails.
func (l *Loop) MarshalBinary() ([]byte, error) {
	b := append(make([]byte, 0, loopHeader+loopStep*int(l.used)), loopVersion, l.next)
	for i := range l.used {
		b = binary.LittleEndian.AppendUint32(b, l.calls[i])
		b = binary.LittleEndian.AppendUint32(b, l.results[i])
		b = binary.LittleEndian.AppendUint32(b, l.counts[i])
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
	*l = Loop{used: uint8(used), next: next}
	for i := range used {
		step := steps[i*loopStep:]
		l.calls[i] = binary.LittleEndian.Uint32(step)
		l.results[i] = binary.LittleEndian.Uint32(step[4:])
		l.counts[i] = binary.LittleEndian.Uint32(step[8:])
		l.most = max(l.most, l.counts[i])
	}
	return nil
}
