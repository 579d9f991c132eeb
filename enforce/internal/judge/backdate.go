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

// AsGiven returns a changed call as it was given, read but not judged, in a trial of its own.
func (t *Trial) AsGiven(ctx context.Context) *Trial {
	if t.First.given == nil {
		t.First.given = t.givenAt(ctx, t.Action.Time)
	}
	return t.First.given
}

func (t *Trial) givenAt(ctx context.Context, at time.Time) *Trial {
	given := &Trial{
		Edition: t.Edition, Reach: t.Reach, Witness: carrying(t.First.Carried), Action: t.Action, Facts: t.Facts,
		Isolation: t.Isolation, Resolver: t.Resolver,
	}
	given.Action.Time, given.Decision.Verdict = at.In(t.Action.Time.Location()), verdict.Allow
	_, args, _ := canon.Args(t.Given) // they were parsed before
	given.Read(ctx, args)
	return given
}

// Backdate gives a changed call the arguments that the same rules would have set
// at an earlier time, and judges those, as of now. Otherwise a value that follows
// the clock would make each try at a held call another one.
//
// wanted sees the call with those arguments. If it says no, nothing changes.
func (t *Trial) Backdate(ctx context.Context, at time.Time, wanted func() bool) {
	then := t.givenAt(ctx, at)
	if !then.Refused() {
		then.weigh()
	}
	terms, needs := *t.Decision.Conditions, t.needs
	earlier := then.Decision.Conditions
	if earlier == nil || reflect.DeepEqual(earlier.Set, terms.Set) || !slices.Equal(t.AsGiven(ctx).Explain(), then.Explain()) {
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
