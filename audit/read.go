package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"time"

	"github.com/stilegate/stilegate/audit/internal/mask"
	"github.com/stilegate/stilegate/audit/internal/tiles"
	"github.com/stilegate/stilegate/audit/internal/vault"
)

// An Entry is one entry of the log, as read. Its texts come from agents: quote
// them for a terminal. Marshalled, it holds the stored JSON under "entry".
type Entry struct {
	Index   int64           `json:"index"`
	Pending bool            `json:"pending,omitempty"` // in the journal, and not yet under a checkpoint
	Raw     json.RawMessage `json:"entry"`

	Kind string    `json:"-"`
	ID   ID        `json:"-"` // of the decision, if this is an outcome
	Time time.Time `json:"-"`
	// One of these is set.
	Decision *Decision `json:"-"`
	Outcome  *Outcome  `json:"-"`
	Event    *Event    `json:"-"`

	// If the entry kept content and the query has the secret, one of these is set.
	Content *Content `json:"content,omitempty"`
	Pruned  bool     `json:"pruned,omitempty"`
	Lost    bool     `json:"lost,omitempty"`  // missing or changed, and not by [Log.Prune]
	Large   bool     `json:"large,omitempty"` // left out, by [Tail.Content]
}

// Read yields the entries that match q, in order, the journal's too. It ends with
// the first error. It checks content against its entry, but not entries against
// the checkpoint: that is for [Verify].
func Read(ctx context.Context, s Storage, q Query) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		err := read(ctx, s, &q, func(e *Entry) error {
			if !yield(e, nil) {
				return errStopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}
}

// Mask returns JSON text with its credentials masked, as [Read] masks them
// unless [Query.Unmasked] is set. Other text comes back as a JSON string.
func Mask(text []byte) json.RawMessage { return mask.JSON(text) }

var errStopped = errors.New("stopped")

func read(ctx context.Context, s Storage, q *Query, fn func(*Entry) error) error {
	filter, err := newFilter(q)
	if err != nil {
		return err
	}
	view, err := newView(ctx, s, q.Secret)
	if err != nil {
		return err
	}
	_, head, err := view.checkpoint()
	if err != nil {
		return err
	}
	w := &walker{view: view, progress: q.Progress, index: max(q.From, 0)}
	visit := func(raw []byte) error {
		e, err := w.decode(raw)
		if err != nil || !filter.match(e) {
			return err
		}
		if e, err = w.complete(e, raw, !q.Unmasked); err != nil {
			return err
		}
		return fn(e)
	}
	if err := w.published(head.N, visit); err != nil {
		return err
	}
	return w.rest(visit)
}

// decode parses an entry, and keeps nothing of raw.
func (w *walker) decode(raw []byte) (*Entry, error) {
	e := &Entry{Index: w.index, Pending: w.pending}
	var err error
	switch {
	case bytes.HasPrefix(raw, []byte(`{"kind":"decision"`)):
		var d struct {
			ID ID `json:"id"`
			Decision
		}
		if !(&cursor{rest: string(raw)}).decision(&d.ID, &d.Decision) {
			d.Decision = Decision{}
			err = json.Unmarshal(raw, &d)
		}
		e.Kind, e.ID, e.Time, e.Decision = KindDecision, d.ID, d.Time, &d.Decision
	case bytes.HasPrefix(raw, []byte(`{"kind":"outcome"`)):
		o := new(Outcome)
		if !(&cursor{rest: string(raw)}).outcome(o) {
			*o = Outcome{}
			err = json.Unmarshal(raw, o)
		}
		e.Kind, e.ID, e.Time, e.Outcome = KindOutcome, o.Decision, o.Time, o
	default:
		var ev struct {
			Kind string          `json:"kind"`
			ID   ID              `json:"id"`
			Body json.RawMessage `json:"body"`
			Event
		}
		if !(&cursor{rest: string(raw)}).event(&ev.Kind, &ev.ID, &ev.Event, &ev.Body) {
			ev.Event, ev.Body = Event{}, nil
			err = json.Unmarshal(raw, &ev)
		}
		if ev.Event.Kind = ev.Kind; ev.Body != nil {
			ev.Event.Body = ev.Body
		}
		e.Kind, e.ID, e.Time, e.Event = ev.Kind, ev.ID, ev.Time, &ev.Event
	}
	if err != nil {
		return nil, tiles.Corrupt("entry %d: %w", w.index, err)
	}
	return e, nil
}

// complete adds the stored form and the content to an entry.
func (w *walker) complete(e *Entry, raw []byte, masked bool) (_ *Entry, err error) {
	if !masked {
		e.Raw = bytes.Clone(raw)
	} else if shown := mask.JSON(raw); bytes.Equal(shown, raw) {
		e.Raw = shown
	} else {
		if e, err = w.decode(shown); err != nil {
			return nil, err
		}
		e.Raw = shown
	}
	if w.vault == nil || vault.Binding(raw) == nil {
		return e, nil
	}
	plain, err := w.content(raw)
	if _, e.Lost = errors.AsType[lostError](err); e.Lost {
		return e, nil
	}
	if e.Pruned = errors.Is(err, errPruned); e.Pruned {
		return e, nil
	}
	if err != nil {
		return nil, err
	}
	if e.Large = w.mostContent > 0 && len(plain) > w.mostContent; e.Large {
		return e, nil
	}
	if e.Content, err = parseContent(bytes.Clone(plain)); err != nil {
		return nil, tiles.Corrupt("entry %d: %w", w.index, err)
	}
	if masked {
		for _, part := range e.Content.parts() {
			*part = mask.JSON(*part)
		}
	}
	return e, nil
}
