package audit

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/stilegate/stilegate/verdict"
)

// An encoder appends entries, less their last brace, as encoding/json would.
// Its value is the most bytes of any one text; lists get a quarter as many items.
type encoder int

const uncut encoder = math.MaxInt

func (e encoder) decision(b []byte, id *ID, c *clock, d *Decision) []byte {
	b = appendHex(append(b, `{"kind":"decision","id":`...), (*[16]byte)(id))
	b = e.who(c.append(b, d.Time), &d.Agent, d.Session, d.Task)
	b = e.optional(b, `,"parent":`, d.Parent)
	b = e.optional(b, `,"grant":`, d.Grant)
	b = e.text(append(b, `,"tool":`...), d.Tool)
	v := d.Verdict
	if v > verdict.Freeze {
		v = verdict.Deny
	}
	b = append(append(b, `,"verdict":"`...), v.String()...)
	b = e.text(append(b, `","rule":`...), d.Rule)
	b = e.optional(b, `,"reason":`, d.Reason)
	b = append(append(append(b, `,"severity":"`...), min(d.Severity, verdict.Critical).String()...), '"')
	b = e.optional(b, `,"category":`, d.Category)
	b = e.text(append(b, `,"policy":{"name":`...), d.Policy.Name)
	b = e.optional(b, `,"version":`, d.Policy.Version)
	b = append(e.text(append(b, `,"hash":`...), d.Policy.Hash), '}')
	b = e.list(b, `,"labels":[`, d.Labels)
	b = e.list(b, `,"carried":[`, d.Carried)
	b = e.amounts(b, `,"amounts":[`, d.Amounts)
	b = e.list(b, `,"conditions":[`, d.Conditions)
	b = e.optional(b, `,"isolation":`, d.Isolation)
	b = e.optional(b, `,"held":`, d.Held)
	if d.Observed {
		b = append(b, `,"observed":true`...)
	}
	return b
}

func (e encoder) outcome(b []byte, id *ID, c *clock, o *Outcome) []byte {
	if b = append(b, `{"kind":"outcome"`...); id != nil {
		b = appendHex(append(b, `,"id":`...), (*[16]byte)(id))
	}
	b = c.append(b, o.Time)
	b = appendHex(append(b, `,"decision":`...), (*[16]byte)(&o.Decision))
	b = e.text(append(b, `,"status":`...), string(o.Status))
	b = strconv.AppendInt(append(b, `,"size":`...), o.Size, 10)
	if o.Hash != (Digest{}) {
		b = appendHex(append(b, `,"hash":`...), (*[16]byte)(&o.Hash))
	}
	b = e.list(b, `,"labels":[`, o.Labels)
	return e.amounts(b, `,"usage":[`, o.Usage)
}

func (e encoder) event(b []byte, id *ID, c *clock, ev *Event, body []byte) []byte {
	b = e.text(append(b, `{"kind":`...), ev.Kind)
	b = appendHex(append(b, `,"id":`...), (*[16]byte)(id))
	b = e.who(c.append(b, ev.Time), &ev.Agent, ev.Session, ev.Task)
	if len(body) > 0 && len(body)/8 <= int(e) {
		b = append(append(b, `,"body":`...), body...)
	}
	return b
}

func (e encoder) who(b []byte, a *verdict.Agent, session, task string) []byte {
	if *a != (verdict.Agent{}) {
		b = append(b, `,"agent":`...)
		open := len(b)
		b = e.optional(e.optional(b, `,"id":`, a.ID), `,"role":`, a.Role)
		if a.Level != 0 {
			b = strconv.AppendInt(append(b, `,"level":`...), int64(a.Level), 10)
		}
		b[open] = '{'
		b = append(b, '}')
	}
	return e.optional(e.optional(b, `,"session":`, session), `,"task":`, task)
}

func (e encoder) optional(b []byte, key, s string) []byte {
	if s == "" {
		return b
	}
	return e.text(append(b, key...), s)
}

func (e encoder) list(b []byte, key string, items []string) []byte {
	if len(items) == 0 {
		return b
	}
	b = append(b, key...)
	for _, item := range items[:min(len(items), int(e/4))] {
		b = append(e.text(b, item), ',')
	}
	b[len(b)-1] = ']'
	return b
}

func (e encoder) amounts(b []byte, key string, items []Amount) []byte {
	if len(items) == 0 {
		return b
	}
	b = append(b, key...)
	for i := range min(len(items), int(e/4)) {
		a, open := &items[i], len(b)
		b = e.optional(e.optional(b, `,"budget":`, a.Budget), `,"unit":`, a.Unit)
		b, _ = a.Value.AppendText(append(b, `,"value":"`...)) // never fails
		b[open] = '{'
		b = append(b, `"},`...)
	}
	b[len(b)-1] = ']'
	return b
}

func (e encoder) text(b []byte, s string) []byte {
	if len(s) > int(e) {
		s = s[:e]
	}
	b = append(b, '"')
	if plain(s) {
		return append(append(b, s...), '"')
	}
	start := 0
	for i, r := range s {
		size := utf8.RuneLen(r)
		switch {
		case r < utf8.RuneSelf && escapes[r] != "":
			b = append(append(b, s[start:i]...), escapes[r]...)
		case r == '\u2028' || r == '\u2029':
			b = strconv.AppendInt(append(append(b, s[start:i]...), `\u`...), int64(r), 16)
		case r == utf8.RuneError && s[i:min(i+size, len(s))] != "\ufffd":
			b, size = append(append(b, s[start:i]...), `\ufffd`...), 1
		default:
			continue
		}
		start = i + size
	}
	return append(append(b, s[start:]...), '"')
}

var escapes = func() (table [utf8.RuneSelf]string) {
	for c := range byte(' ') {
		table[c] = `\u00` + hex.EncodeToString([]byte{c})
	}
	for i, c := range "\"\\\b\f\n\r\t" {
		table[c] = `\` + `"\bfnrt`[i:i+1]
	}
	return table
}()

// plain reports whether s is ASCII with nothing to escape, eight bytes at a time.
func plain(s string) bool {
	const ones = 0x0101010101010101
	special := func(s string) uint64 {
		w := uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
			uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
		return w | (w - ones*' ') | (w ^ ones*'"' - ones) | (w ^ ones*'\\' - ones)
	}
	if len(s) < 8 {
		for i := range len(s) {
			if c := s[i]; c-' ' >= utf8.RuneSelf-' ' || c == '"' || c == '\\' {
				return false
			}
		}
		return true
	}
	found := special(s[len(s)-8:])
	for ; len(s) > 8; s = s[8:] {
		found |= special(s[:8])
	}
	return found&(ones*0x80) == 0
}

// appendHex writes 16 bytes as a string of hex digits, eight digits at a time.
func appendHex(b []byte, v *[16]byte) []byte {
	b = append(b, '"')
	for i := 0; i < len(v); i += 4 {
		w := uint64(binary.BigEndian.Uint32(v[i:]))
		w = (w | w<<16) & 0x0000ffff0000ffff
		w = (w | w<<8) & 0x00ff00ff00ff00ff
		w = (w | w<<4) & 0x0f0f0f0f0f0f0f0f
		letters := (w + 0x0606060606060606) >> 4 & 0x0101010101010101
		b = binary.BigEndian.AppendUint64(b, w+0x3030303030303030+letters*('a'-'0'-10))
	}
	return append(b, '"')
}

// A clock writes times in UTC, and remembers the text of the latest second.
type clock struct {
	second int64
	text   []byte
}

// The first and last second that RFC 3339 can spell.
const firstSecond, lastSecond = -62167219200, 253402300799

func (c *clock) append(b []byte, t time.Time) []byte {
	if t.IsZero() {
		t = time.Now()
	}
	if second := min(max(t.Unix(), firstSecond), lastSecond); second != c.second || c.text == nil {
		c.second, c.text = second, time.Unix(second, 0).UTC().AppendFormat(append(c.text[:0], `,"time":"`...), "2006-01-02T15:04:05")
	}
	b = append(b, c.text...)
	if ns := t.Nanosecond(); ns != 0 {
		dot := len(b)
		b = strconv.AppendUint(b, 1e9+uint64(ns), 10)
		b[dot] = '.'
		for b[len(b)-1] == '0' {
			b = b[:len(b)-1]
		}
	}
	return append(b, `Z"`...)
}
