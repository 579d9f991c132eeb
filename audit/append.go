package audit

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/audit/internal/tiles"
	"github.com/stilegate/stilegate/audit/internal/vault"
)

// Decide appends a decision, with content unless c is nil. It returns once both
// are durable, unless the log is buffered. It keeps neither d nor c.
// If an error comes with an id, the entry may yet be in the log.
func (l *Log) Decide(d *Decision, c *Content) (Receipt, error) {
	return l.append(ticket{}, c, !l.buffered, func(b []byte, e encoder) []byte { return e.decision(b, &l.id, &l.clock, d) })
}

// Outcome appends how a call ended, with content unless c is nil. The entry is
// written behind: with the next durable one, within a second, or by Close.
func (l *Log) Outcome(o *Outcome, c *Content) error {
	return l.enqueue(&ticket{patient: true}, c, false, func(b []byte, e encoder) []byte {
		if l.pending.n == 0 {
			return e.outcome(b, &l.id, &l.clock, o) // so that every batch names its writer
		}
		return e.outcome(b, nil, &l.clock, o)
	})
}

// Event appends an entry of any other kind, with content unless c is nil.
func (l *Log) Event(ev *Event, c *Content) (Receipt, error) {
	switch ev.Kind {
	case "", KindDecision, KindOutcome, kindPrune, kindRotation:
		return Receipt{}, fmt.Errorf("audit: an event cannot be of kind %q", ev.Kind)
	}
	return l.event(ev, c)
}

func (l *Log) event(ev *Event, c *Content) (_ Receipt, err error) {
	var body []byte
	if ev.Body != nil {
		if body, err = json.Marshal(ev.Body); err != nil {
			return Receipt{}, fmt.Errorf("audit: the body of a %s event: %w", ev.Kind, err)
		}
		body = []byte(strings.ToValidUTF8(string(body), "\ufffd")) // a RawMessage may not be
	}
	return l.append(ticket{patient: ev.Kind == KindFreeze}, c, !ev.Behind, func(b []byte, e encoder) []byte { return e.event(b, &l.id, &l.clock, ev, body) })
}

func (l *Log) append(t ticket, c *Content, durable bool, entry func([]byte, encoder) []byte) (Receipt, error) {
	err := l.enqueue(&t, c, durable, entry)
	if err == nil && durable {
		err = l.commit(t.batch, t.lead)
	}
	return t.Receipt, err
}

// A ticket is an entry's way through the queue.
type ticket struct {
	Receipt
	lead    bool // its holder is to write the batch
	patient bool // it is of what has happened already, and is taken during an outage too
}

// enqueue encodes a record straight into the pending batch.
func (l *Log) enqueue(t *ticket, c *Content, durable bool, entry func([]byte, encoder) []byte) error {
	size := c.size()
	if size > MaxContent {
		return errTooLarge
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.waitForRoom(t.patient); err != nil {
		return err
	}
	count := binary.BigEndian.Uint64(l.id[8:])
	binary.BigEndian.PutUint64(l.id[8:], count+1)
	batch, id := l.pending, (*[16]byte)(&l.id)

	b, start := vault.Begin(batch.data, id)
	switch b = entry(b, uncut); {
	case len(b)-start >= MaxContent:
		binary.BigEndian.PutUint64(l.id[8:], count) // or the log would show a gap
		return errLongEntry
	case len(b)-start > maxEntry:
		b = cutShort(b, start, id, c, entry)
	case size > 0:
		b = vault.Finish(b, start, id, c.appendTo)
	default:
		b = vault.Finish(b, start, id, nil)
	}
	t.Receipt = Receipt{l.id, batch, batch.n}
	batch.data, batch.n = b, batch.n+1

	if durable {
		batch.waiting, t.lead = batch.waiting+1, batch.claim()
	} else if len(b) >= writeAt && !batch.called {
		batch.called = true
		signal(l.full)
	}
	return nil
}

const (
	cutMark  = `,"cut":true`
	maxEntry = tiles.MaxEntry - vault.Suffix
	// Texts are cut to maxCut bytes, or half that, and so on. At minCut any entry fits.
	maxCut, minCut = 4096, 64
)

// cutShort encodes an over-long entry again until it fits, and keeps it whole
// with its content.
func cutShort(b []byte, start int, id *[16]byte, c *Content, entry func([]byte, encoder) []byte) []byte {
	var kept Content
	if c != nil {
		kept = *c
	}
	kept.Whole = slices.Concat(b[start:], []byte("}"))
	for e := encoder(maxCut); len(b)-start > maxEntry; e /= 2 {
		b = append(entry(b[:start], e), cutMark...)
	}
	return vault.Finish(b, start, id, kept.appendTo)
}
