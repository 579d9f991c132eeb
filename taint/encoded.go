package taint

import (
	"bytes"
	"unicode/utf8"
)

// maxDepth is how many layers of encoding a scan looks under.
const maxDepth = 4

// encoded decodes each part of text that may be encoded, and scans the result.
func (s *scanner) encoded(text []byte, depth int) {
	if len(text) > runLen || span(text, escapes, 0) < len(text) {
		s.escaped(text, depth)
	}
	s.digitRuns(text, inBase64, depth)
}

// escaped scans the surroundings of backslashes, percent signs and plus signs.
func (s *scanner) escaped(text []byte, depth int) {
	mark := len(s.room)
	scan := func(room []byte) {
		s.room = room
		s.text(room[mark:], depth)
		s.room = s.room[:mark]
	}
	for part, rest := around(text, '\\'); part != nil; part, rest = around(rest, '\\') {
		if room := unescape(s.room, part); len(room)-mark < len(part) {
			scan(room)
		}
	}
	for part, rest := around(text, '%'); part != nil; part, rest = around(rest, '%') {
		if room := unpercent(s.room, part, '+'); len(room)-mark < len(part) {
			scan(room)
			if bytes.IndexByte(part, '+') >= 0 {
				scan(unpercent(s.room, part, ' '))
			}
		}
	}
	for part, rest := around(text, '+'); part != nil; part, rest = around(rest, '+') {
		// Spaces in place of plus signs uncover no further encoding.
		s.room = append(s.room, part...)
		spaced := s.room[mark:]
		for i := bytes.IndexByte(spaced, '+'); i >= 0; i = bytes.IndexByte(spaced, '+') {
			spaced[i], spaced = ' ', spaced[i:]
		}
		if s.runs(s.room[mark:]); s.traits&hasSpaced != 0 {
			s.secrets(s.room[mark:])
		}
		s.room = s.room[:mark]
	}
}

// around returns the first part of text that decoding sign could change a match
// in, and the rest. The part reaches runLen bytes beyond the signs and then to a
// space, so that it cuts neither a run nor other encoded text.
func around(text []byte, sign byte) (part, rest []byte) {
	first := bytes.IndexByte(text, sign)
	if first < 0 {
		return nil, nil
	}
	const reach = runLen + len(`\u0000`)
	start := bytes.LastIndexByte(text[:max(first-runLen, 0)], ' ') + 1
	for last := first; last+reach < len(text); {
		i := bytes.IndexByte(text[last+reach:], ' ')
		if i < 0 {
			break
		}
		end := last + reach + i
		// A sign just past the end belongs to this part, or it would lose its left side.
		next := bytes.LastIndexByte(text[last+1:min(end+runLen, len(text))], sign)
		if next < 0 {
			return text[start:end], text[end:]
		}
		last += 1 + next
	}
	return text[start:], nil
}

// digitRuns scans the runs of base64 or hex digits in text that are long enough
// to hold a secret. A run goes on over line breaks and the indent after them.
func (s *scanner) digitRuns(text []byte, kind classes, depth int) {
	least := s.shortest() * 2
	if kind == inBase64 {
		least = (s.shortest()*4 + 2) / 3
	}
	for {
		start := findRun(text, kind|lineBreak, least)
		if start < 0 {
			return
		}
		mark := len(s.room)
		text = text[start:]
		n := span(text, kind, kind)
		run := text[:n]
		for text = text[n:]; len(text) > 0 && class[text[0]]&lineBreak != 0; text = text[n:] {
			text = text[span(text, lineBreak, lineBreak):]
			text = text[span(text, indent, indent):]
			n = span(text, kind, kind)
			if len(s.room) == mark {
				s.room = append(s.room, run...)
			}
			s.room = append(s.room, text[:n]...)
			run = s.room[mark:]
		}
		if len(run) >= least {
			s.digitRun(run, kind, depth)
		}
		s.room = s.room[:mark]
	}
}

// digitRun decodes a run from each place that its first byte could start at.
func (s *scanner) digitRun(run []byte, kind classes, depth int) {
	mark := len(s.room)
	decode, phases := decodeHex, 2
	if kind == inBase64 {
		decode, phases = decodeBase64, 4
		s.digitRuns(run, inHex, depth)
	}
	for phase := range phases {
		s.room = decode(s.room, run[phase:])
		plain := s.room[mark:]
		// Where so much is all text, this is the place, and the others would give noise.
		sure := len(plain) >= 256 && textLen(plain) == len(plain)
		if sure {
			s.text(plain, depth)
		} else {
			s.decoded(plain, depth)
		}
		if s.room = s.room[:mark]; sure {
			return
		}
	}
}

// decoded scans the stretches of text in bytes that are most often noise.
func (s *scanner) decoded(b []byte, depth int) {
	if s.traits&hasBinary != 0 {
		s.runs(b)
		s.secrets(b)
	}
	// Either a short secret, which is ASCII, or a run, which may start or end inside a character.
	const cut = utf8.UTFMax - 1
	least := min(s.shortest(), runLen-2*cut)
	ascii, wide := -1, -1 // the next candidate of each kind
	if least > anchorLen {
		ascii = len(b)
	}
	for at := 0; at+least <= len(b); {
		if ascii < at {
			ascii = placeOr(at, findASCII(b[at:], least), len(b))
		}
		if wide < at {
			wide = placeOr(at, findWide(b[at:]), len(b))
		}
		found := min(ascii, wide)
		if found == len(b) {
			return
		}
		// The stretch may start up to a word earlier.
		for at = max(at, found-8); at <= found; {
			n := textLen(b[at:])
			if n >= least {
				s.text(b[max(at-cut, 0):min(at+n+cut, len(b))], depth)
			}
			at += n + 1
		}
	}
}

func placeOr(from, i, none int) int {
	if i < 0 {
		return none
	}
	return from + i
}

// shortest returns the length of the shortest content that the scan can find.
func (s *scanner) shortest() int {
	switch {
	case s.traits&hasTiny != 0:
		return minSecret
	case s.traits&hasSecret != 0:
		return anchorLen
	}
	return runLen
}
