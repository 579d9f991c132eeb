package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
)

func (r *Registry) now(ctx context.Context, number int) (*Version, error) {
	return r.Get(ctx, strconv.Itoa(number))
}

// Draft adds a version whose tests pass, with the key's owner as its author. A
// text that is there already is returned as it stands, and keeps its author.
func (r *Registry) Draft(ctx context.Context, p *policy.Policy, key *person.Key) (*Version, error) {
	var count int
	if err := r.store.View(ctx, func(from store.Reader) error { return get(from, countKey, &count) }); err != nil {
		return nil, err
	}
	if known, err := r.Get(ctx, p.ID().Hash); !errors.Is(err, ErrNotFound) {
		return known, err
	}
	under, err := r.Follow(ctx, new(Live))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(checkSuccession(p), r.options.Test(ctx, p)); err != nil {
		return nil, err
	}
	v := &Version{Number: count + 1, Policy: p.ID()}
	statement := r.draftStatement(v)
	if v.Author, err = signAs(cmp.Or(under.Policy, p), key, PurposeDraft, statement); err != nil {
		return nil, err
	}
	if err := r.checkFounder(ctx, under, v); err != nil {
		return nil, err
	}
	entry := Entry{Version: v.Number, Policy: v.Policy, Statement: statement, Signoffs: []Signoff{v.Author}}
	err = r.commit(ctx, KindDraft, entry, under, func(tx store.Tx) error {
		var latest int
		if err := get(tx, countKey, &latest); err != nil || latest != count {
			return cmp.Or(err, errOvertaken)
		}
		return errors.Join(put(tx, countKey, v.Number), put(tx, numbered(versionKeys, v.Number), v),
			tx.Put(numbered(sourceKeys, v.Number), []byte(p.Source()), 0))
	})
	if err != nil {
		return nil, err
	}
	return r.now(ctx, v.Number)
}

func (r *Registry) checkFounder(ctx context.Context, under *Live, v *Version) error {
	if under.Seq > 0 || r.options.Founder == nil {
		return nil
	}
	return r.options.Founder(ctx, v.Author.Signature.Key)
}

// candidate returns the version in force, and the ballot on another.
func (r *Registry) candidate(ctx context.Context, number int) (*Live, *ballot, error) {
	under, err := r.Follow(ctx, new(Live))
	if err != nil {
		return nil, nil, err
	}
	if number == under.Number {
		return nil, nil, fmt.Errorf("version %d is active already", number)
	}
	v, err := r.version(ctx, number)
	if err != nil {
		return nil, nil, err
	}
	b, err := r.ballot(ctx, under, v)
	return under, b, err
}

// Shadow lets a version judge the live traffic of every gate on the state, in
// place of any other shadow. Number 0 stops shadowing.
func (r *Registry) Shadow(ctx context.Context, number int, key *person.Key) error {
	subject := number
	if number == 0 {
		current, err := r.Shadowing(ctx)
		if current == nil {
			return cmp.Or(err, errors.New("no version is the shadow"))
		}
		subject = current.Number
	}
	under, b, err := r.candidate(ctx, subject)
	if err != nil {
		return err
	}
	entry := Entry{Statement: fmt.Sprintf("in %s, shadow nothing", r.options.Realm)}
	if v := b.version; number != 0 {
		entry = Entry{Version: number, Policy: v.Policy, Statement: fmt.Sprintf("in %s, shadow %s", r.options.Realm, v.Policy.Hash)}
	}
	by, err := signAs(b.deciding, key, PurposeShadow, entry.Statement)
	if err != nil {
		return err
	}
	entry.Signoffs = []Signoff{by}
	err = r.commit(ctx, KindShadow, entry, under, func(tx store.Tx) error {
		return errors.Join(put(tx, shadowKey, number), amend(tx, subject, func(v *Version) { v.Shadowed = true }))
	})
	if err != nil {
		return err
	}
	return r.sync(ctx)
}

// Sign adds a person's word that a version should follow the one in force.
func (r *Registry) Sign(ctx context.Context, number int, key *person.Key) (*Version, error) {
	under, b, err := r.candidate(ctx, number)
	if err != nil {
		return nil, err
	}
	s, err := signAs(b.deciding, key, PurposeSign, b.statement)
	switch {
	case err != nil:
		return nil, err
	case b.wrote(s.By, s.Signature.Key):
		return nil, fmt.Errorf("%s wrote version %d, and so cannot sign it", s.By, number)
	case s.Line == 0:
		return nil, fmt.Errorf("%s is in no line of defence, and so cannot sign versions", s.By)
	}
	entry := Entry{Version: number, Policy: b.version.Policy, Statement: b.statement, Signoffs: []Signoff{s}}
	err = r.commit(ctx, KindSignoff, entry, under, func(tx store.Tx) error {
		return amend(tx, number, func(v *Version) { v.Signoffs, _ = b.count(append(v.Signoffs, s)) })
	})
	if err != nil {
		return nil, err
	}
	return r.now(ctx, number)
}

// Promote runs a version's tests, and makes it active in every gate on the state
// if it has its signatures. It must have been the shadow, unless it is the first.
// To promote a version that was active before is a rollback.
func (r *Registry) Promote(ctx context.Context, number int) (*Version, error) {
	under, b, err := r.candidate(ctx, number)
	if err != nil {
		return nil, err
	}
	signoffs, missing := b.readiness(under)
	if missing != "" {
		return nil, fmt.Errorf("%w: version %d still needs %s", ErrNotReady, number, missing)
	}
	p, err := r.Policy(ctx, b.version)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(r.checkFounder(ctx, under, b.version), r.options.Test(ctx, p)); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotReady, err)
	}
	promotion := Promotion{Seq: under.Seq + 1, Time: r.store.Now().UTC(), Rollback: len(b.version.Promotions) > 0, Signoffs: signoffs}
	entry := Entry{Version: number, Policy: p.ID(), Statement: b.statement, Signoffs: signoffs, Rollback: promotion.Rollback}
	err = r.commit(ctx, KindPromotion, entry, under, func(tx store.Tx) error { return activate(tx, number, promotion) })
	if err != nil {
		return nil, err
	}
	if err := r.sync(ctx); err != nil {
		return nil, fmt.Errorf("version %d is active, but this process could not take it up: %w", number, err)
	}
	return r.now(ctx, number)
}

// ErrNotReady says that a promotion lacks signatures, shadowing or passing tests.
var ErrNotReady = errors.New("not promoted")

func activate(tx store.Tx, number int, p Promotion) error {
	var line []int
	var shadow int
	err := errors.Join(get(tx, lineKey, &line), get(tx, shadowKey, &shadow))
	if shadow == number {
		err = errors.Join(err, tx.Delete(shadowKey))
	}
	return errors.Join(err, put(tx, lineKey, append(line, number)), amend(tx, number, func(v *Version) {
		v.Signoffs, v.Promotions = nil, append(v.Promotions, p)
	}))
}
