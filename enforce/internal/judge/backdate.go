package judge

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/taint"
	"github.com/stilegate/stilegate/verdict"
)

// AsGiven judges a changed call again as it was given, and as if it were made at
// another time, in a trial of its own. It applies no conditions.
func (t *Trial) AsGiven(ctx context.Context, at time.Time) *Trial {
	given := &Trial{
		Edition: t.Edition, Reach: t.Reach, Witness: carrying(t.First.Carried), Action: t.Action, Facts: t.Facts,
		Isolation: t.Isolation, Resolver: t.Resolver,
	}
	given.Action.Time = at.In(t.Action.Time.Location())
	_, args, _ := canon.Args(t.Given) // they were parsed before
	if given.Decision.Verdict = verdict.Allow; given.Read(ctx, args) {
		given.weigh()
	}
	return given
}

// Backdate gives a changed call the arguments that the same rules would have set
// at an earlier time, and judges those, as of now. Otherwise a value that follows
// the clock would make each try at a held call another one.
//
// wanted sees the call with those arguments. If it says no, nothing changes.
func (t *Trial) Backdate(ctx context.Context, at time.Time, wanted func() bool) {
	now, then := t.AsGiven(ctx, t.Action.Time), t.AsGiven(ctx, at)
	terms, needs := *t.Decision.Conditions, t.needs
	earlier := then.Decision.Conditions
	if earlier == nil || reflect.DeepEqual(earlier.Set, terms.Set) || !slices.Equal(now.Explain(), then.Explain()) {
		return
	}
	if !t.change(ctx, earlier.Set) || !wanted() {
		t.needs = needs
		t.change(ctx, terms.Set)
		return
	}
	terms.Set = earlier.Set
	t.Decision.Conditions, t.SetAt = &terms, at
	t.weigh()
}

// carrying is a witness that knows only which labels the arguments carry.
type carrying []string

func (labels carrying) Examine(*Trial) (hits []taint.Hit, _ error) {
	for _, label := range labels {
		hits = append(hits, taint.Hit{Label: label})
	}
	return hits, nil
}

func (carrying) Looping(*Trial) bool { return false }
