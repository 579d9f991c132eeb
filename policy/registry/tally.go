package registry

import (
	"cmp"
	"context"
	"slices"

	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

// KindDifference is the kind of entry that a gate logs for a [Difference].
const KindDifference = "shadow-difference"

// A Tally is what a version found as the shadow, in all processes.
type Tally struct {
	Judged int64 `json:"judged"`
	// Dropped counts the calls that it did not judge, since it had fallen behind.
	Dropped  int64 `json:"dropped"`
	Differed int64 `json:"differed"`
	// Differences holds the first [MaxDifferences] kinds, the most frequent first.
	Differences []Difference `json:"differences,omitempty"`
}

// MaxDifferences bounds a [Tally]. The log has every difference.
const MaxDifferences = 200

// A Difference stands for calls of one tool that the shadow judged otherwise. If
// the verdicts are the same, the conditions were not.
type Difference struct {
	Tool   string `json:"tool"`
	Live   Side   `json:"live"`
	Shadow Side   `json:"shadow"`
	Count  int64  `json:"count,omitempty"`
	Entry  string `json:"entry"` // the id in the log of the latest such decision
}

// A Side is one policy's answer.
type Side struct {
	Verdict verdict.Verdict `json:"verdict"`
	Rule    string          `json:"rule"`
}

// Add adds more to t.
func (t *Tally) Add(more *Tally) {
	t.Judged, t.Dropped, t.Differed = t.Judged+more.Judged, t.Dropped+more.Dropped, t.Differed+more.Differed
	for _, d := range more.Differences {
		i := slices.IndexFunc(t.Differences, func(e Difference) bool { return e.Tool == d.Tool && e.Live == d.Live && e.Shadow == d.Shadow })
		if i >= 0 {
			d.Count += t.Differences[i].Count
			t.Differences[i] = d
		} else if len(t.Differences) < MaxDifferences {
			t.Differences = append(t.Differences, d)
		}
	}
}

// Report adds what one gate has found to a version's tally.
func (r *Registry) Report(ctx context.Context, number int, found *Tally) error {
	return r.store.Update(ctx, func(tx store.Tx) error {
		var t Tally
		if err := get(tx, numbered(tallyKeys, number), &t); err != nil {
			return err
		}
		t.Add(found)
		return put(tx, numbered(tallyKeys, number), t)
	})
}

// Differences returns a version's tally. Other processes' part is up to a second old.
func (r *Registry) Differences(ctx context.Context, number int) (*Tally, error) {
	if err := r.sync(ctx); err != nil {
		return nil, err
	}
	t := new(Tally)
	err := r.store.View(ctx, func(from store.Reader) error { return get(from, numbered(tallyKeys, number), t) })
	slices.SortStableFunc(t.Differences, func(a, b Difference) int { return cmp.Compare(b.Count, a.Count) })
	return t, err
}
