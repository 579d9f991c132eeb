package expr

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// A dfa says whether a regular expression matches, with one table lookup for
// each character. Package regexp also finds where, and is many times slower.
type dfa struct {
	ascii   [utf8.RuneSelf]uint8 // the class of each character
	starts  []rune               // the first characters of runs that share a class
	classes []uint8              // the class of each run
	// next has a row for each state: a column for each class, and one for the end
	// of the text. A state is the index of its row.
	next []uint16
	end  uint16
}

// The states that have no row, and the first that has.
const (
	dfaNo = iota
	dfaYes
	dfaStart
)

// Past these a pattern is left to package regexp.
const (
	maxCells   = 1 << 15
	maxDFAWork = 1 << 20
)

func (d *dfa) match(s string) bool {
	state, next, i := uint(dfaStart), d.next, 0
	// ASCII has a loop of its own, which makes no call and so keeps to registers.
	for ; i < len(s) && s[i] < utf8.RuneSelf; i++ {
		if state = uint(next[state+uint(d.ascii[s[i]])]); state < dfaStart {
			return state == dfaYes
		}
	}
	for _, r := range s[i:] {
		var class uint8
		if r < utf8.RuneSelf {
			class = d.ascii[r]
		} else {
			class = d.classOf(r)
		}
		if state = uint(next[state+uint(class)]); state < dfaStart {
			return state == dfaYes
		}
	}
	return next[state+uint(d.end)] == dfaYes
}

func (d *dfa) classOf(r rune) uint8 {
	i, found := slices.BinarySearch(d.starts, r)
	if !found {
		i--
	}
	return d.classes[i]
}

// newDFA returns nil if the table would be large or slow to build.
func newDFA(prog *syntax.Prog) *dfa {
	d := &dfa{next: make([]uint16, dfaStart)}
	samples := d.classify(prog)
	if samples == nil {
		return nil
	}
	d.end = uint16(len(samples))
	samples = append(samples, -1)

	// A state is the instructions that wait for a character, and the sort of the last one.
	type state struct {
		waiting []uint32
		last    rune
	}
	states, ids := []state{{last: -1}}, map[string]uint16{}
	anchored := prog.StartCond()&syntax.EmptyBeginText != 0
	m := machine{prog: prog, seen: make([]int, len(prog.Inst))}
	var key []byte
	for i := 0; i < len(states); i++ {
		for _, r := range samples {
			waiting, matched := m.step(states[i].waiting, states[i].last, r)
			id := uint16(dfaNo)
			if matched {
				id = dfaYes
			} else if r >= 0 && (len(waiting) > 0 || !anchored) {
				key = append(key[:0], byte(sortOf(r)))
				for _, pc := range waiting {
					key = binary.AppendUvarint(key, uint64(pc))
				}
				if id = ids[string(key)]; id == 0 {
					id = uint16(dfaStart + len(states)*len(samples))
					ids[string(key)] = id
					states = append(states, state{slices.Clone(waiting), sortOf(r)})
				}
			}
			if len(states)*len(samples) > maxCells || m.work > maxDFAWork {
				return nil
			}
			d.next = append(d.next, id)
		}
	}
	return d
}

// sortOf returns a character that ^, $ and \b treat like r.
func sortOf(r rune) rune {
	switch {
	case r == '\n':
		return r
	case syntax.IsWordChar(r):
		return 'a'
	}
	return ' '
}

// classify groups the characters that prog cannot tell apart, and returns one of
// each class, or nil if there are too many.
func (d *dfa) classify(prog *syntax.Prog) (samples []rune) {
	starts := []rune{0, '\n', '\n' + 1, '0', '9' + 1, 'A', 'Z' + 1, '_', '_' + 1, 'a', 'z' + 1}
	for _, inst := range prog.Inst {
		if len(starts) > maxDFAWork {
			return nil
		}
		if len(inst.Rune) == 1 { // it may match in either case
			starts = append(starts, inst.Rune[0], inst.Rune[0]+1)
			for r := unicode.SimpleFold(inst.Rune[0]); r != inst.Rune[0]; r = unicode.SimpleFold(r) {
				starts = append(starts, r, r+1)
			}
			continue
		}
		for i, r := range inst.Rune {
			starts = append(starts, r+rune(i%2))
		}
	}
	slices.Sort(starts)
	starts = slices.Compact(starts)
	if len(starts)*len(prog.Inst) > maxDFAWork {
		return nil
	}
	ids := map[string]int{}
	var key []byte
	for _, r := range starts {
		key = append(key[:0], byte(sortOf(r)))
		for pc := range prog.Inst {
			if consumes(&prog.Inst[pc], r) {
				key = binary.AppendUvarint(key, uint64(pc))
			}
		}
		id, ok := ids[string(key)]
		if !ok {
			if id = len(samples); id > 255 {
				return nil
			}
			ids[string(key)], samples = id, append(samples, r)
		}
		d.classes = append(d.classes, uint8(id))
	}
	d.starts = slices.Clone(starts)
	for r := range d.ascii {
		d.ascii[r] = d.classOf(rune(r))
	}
	return samples
}

func consumes(inst *syntax.Inst, r rune) bool {
	switch inst.Op {
	case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
		return r >= 0 && inst.MatchRune(r)
	}
	return false
}

// A machine runs a program one character at a time.
type machine struct {
	prog       *syntax.Prog
	seen       []int // the turn in which each instruction last ran
	turn, work int
	todo, out  []uint32
}

// step returns the instructions that wait after r, which is -1 at the end of the
// text, or reports a match that ends before r. A match may also begin here.
func (m *machine) step(waiting []uint32, last, r rune) (next []uint32, matched bool) {
	m.turn++
	context := syntax.EmptyOpContext(last, r)
	m.todo, m.out = append(append(m.todo[:0], waiting...), uint32(m.prog.Start)), m.out[:0]
	for i := 0; i < len(m.todo); i++ {
		pc := m.todo[i]
		if m.work++; m.seen[pc] == m.turn {
			continue
		}
		m.seen[pc] = m.turn
		switch inst := &m.prog.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return nil, true
		case syntax.InstAlt, syntax.InstAltMatch:
			m.todo = append(m.todo, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			m.todo = append(m.todo, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^context == 0 {
				m.todo = append(m.todo, inst.Out)
			}
		default:
			if consumes(inst, r) {
				m.out = append(m.out, inst.Out)
			}
		}
	}
	slices.Sort(m.out)
	return slices.Compact(m.out), false
}
