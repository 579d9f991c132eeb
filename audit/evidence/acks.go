package evidence

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/verdict"
)

// The kinds of entry about a decision that an outside enforcer carries out.
// The body of each is an [Acknowledgement].
const (
	KindBinding         = "binding"         // it was handed out
	KindAcknowledgement = "acknowledgement" // the enforcer reported
	KindOverdue         = "overdue"         // no report came in time
)

// The problems of an [Acknowledgement] that are no disobedience.
const (
	NoReport = "no report came in time"
	TooLate  = "the report came late" // and the verdict was honoured
)

// An Acknowledgement is what an enforcer was told, and what it said that it did.
type Acknowledgement struct {
	Decision audit.ID        `json:"decision"`
	Enforcer string          `json:"enforcer"`
	Tool     string          `json:"tool"`
	Verdict  verdict.Verdict `json:"verdict"`
	Rule     string          `json:"rule"`
	Due      time.Time       `json:"due"`
	// Applied is nil until the enforcer has reported.
	Applied *verdict.Verdict `json:"applied,omitempty"`
	Late    bool             `json:"late,omitempty"`
	// Problem is empty if the verdict was honoured, and that was reported in time.
	Problem string `json:"problem,omitempty"`
}

// A Breach is a verdict that was not honoured, or not acknowledged in time.
type Breach struct {
	Acknowledgement
	Index int64     `json:"index"` // of the entry that shows it
	Time  time.Time `json:"time"`
}

// listed is how many breaches an [Obedience] lists. It counts them all.
const listed = 1000

// Obedience says how outside enforcers have answered their decisions.
type Obedience struct {
	Enforcers []*Enforcer `json:"enforcers"` // by name
	Breached  int64       `json:"breached"`
	Breaches  []*Breach   `json:"breaches"` // the first 1,000
}

// An Enforcer counts the decisions that were bound to one enforcer. Each is
// under one of the four other heads.
type Enforcer struct {
	Name      string `json:"name"`
	Bound     int64  `json:"bound"`
	Honoured  int64  `json:"honoured"`
	Waiting   int64  `json:"waiting"`
	Disobeyed int64  `json:"disobeyed"`
	Overdue   int64  `json:"overdue"` // reported late, or not at all
}

// Acknowledgements reports on the decisions that were bound between q's Since
// and Until. One whose time is up counts as overdue, even if no gate has run
// since. Of q it uses only those two and Progress.
func Acknowledgements(ctx context.Context, s audit.Storage, q audit.Query) (*Obedience, error) {
	l := newLedger(q)
	if err := each(ctx, s, audit.Query{Progress: q.Progress}, l.add); err != nil {
		return nil, err
	}
	return l.close(time.Now()), nil
}

type ledger struct {
	period    audit.Query
	enforcers map[string]*Enforcer
	waiting   map[audit.ID]*Breach
	breaches  map[audit.ID]*Breach
}

func newLedger(period audit.Query) *ledger {
	return &ledger{period, map[string]*Enforcer{}, map[audit.ID]*Breach{}, map[audit.ID]*Breach{}}
}

func within(q *audit.Query, t time.Time) bool {
	return !t.Before(q.Since) && (q.Until.IsZero() || t.Before(q.Until))
}

func (l *ledger) add(e *audit.Entry) error {
	if e.Kind != KindBinding && e.Kind != KindAcknowledgement && e.Kind != KindOverdue {
		return nil
	}
	b := &Breach{Index: e.Index, Time: e.Time}
	if err := bodyOf(e, &b.Acknowledgement); err != nil {
		return err
	}
	earlier := l.breaches[b.Decision]
	switch {
	case e.Kind == KindBinding && within(&l.period, e.Time):
		l.waiting[b.Decision] = b
		entry(l.enforcers, b.Enforcer).Bound++
		return nil
	case e.Kind == KindBinding, b.Problem == "":
	case earlier != nil && !earlier.disobeyed() && b.Applied != nil, l.waiting[b.Decision] != nil,
		earlier == nil && b.disobeyed() && within(&l.period, e.Time): // it takes back an earlier report
		l.breaches[b.Decision] = b
	}
	delete(l.waiting, b.Decision)
	return nil
}

func (a *Acknowledgement) disobeyed() bool { return a.Problem != NoReport && a.Problem != TooLate }

func (l *ledger) close(now time.Time) *Obedience {
	for id, b := range l.waiting {
		if b.Due.After(now) {
			l.enforcers[b.Enforcer].Waiting++
		} else {
			b.Problem, b.Time, l.breaches[id] = NoReport, b.Due, b
		}
	}
	o := &Obedience{Enforcers: []*Enforcer{}, Breached: int64(len(l.breaches)), Breaches: []*Breach{}}
	for _, b := range l.breaches {
		if o.Breaches = append(o.Breaches, b); b.disobeyed() {
			entry(l.enforcers, b.Enforcer).Disobeyed++
		} else {
			entry(l.enforcers, b.Enforcer).Overdue++
		}
	}
	for name, e := range l.enforcers {
		e.Bound = max(e.Bound, e.Waiting+e.Disobeyed+e.Overdue)
		e.Name, e.Honoured = name, e.Bound-e.Waiting-e.Disobeyed-e.Overdue
		o.Enforcers = append(o.Enforcers, e)
	}
	slices.SortFunc(o.Enforcers, func(a, b *Enforcer) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(o.Breaches, func(a, b *Breach) int { return cmp.Compare(a.Index, b.Index) })
	o.Breaches = o.Breaches[:min(len(o.Breaches), listed)]
	return o
}
