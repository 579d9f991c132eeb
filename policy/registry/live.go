package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
)

// Live is the version in force. Its zero value stands for none.
type Live struct {
	Seq    int // of its promotion
	Number int
	Policy *policy.Policy
}

// ErrRefused says that the store calls a version active which is not to be followed.
var ErrRefused = errors.New("the registry's active version is refused")

// Follow returns the version in force, to a caller who has known. It checks the
// signatures of every promotion since, each by the version before it. If known
// is the zero value, it checks the latest.
func (r *Registry) Follow(ctx context.Context, known *Live) (*Live, error) {
	var line []int
	if err := r.store.View(ctx, func(from store.Reader) error { return get(from, lineKey, &line) }); err != nil {
		return nil, err
	}
	if len(line) < known.Seq || known.Seq > 0 && line[known.Seq-1] != known.Number {
		return nil, fmt.Errorf("%w: the state has gone back to before version %d", ErrRefused, known.Number)
	}
	if seq := len(line) - 1; known.Seq == 0 && seq > 0 {
		p, err := r.numbered(ctx, line[seq-1])
		if err != nil {
			return nil, err
		}
		known = &Live{seq, line[seq-1], p}
	}
	for _, number := range line[known.Seq:] {
		var err error
		if known, err = r.step(ctx, known, number); err != nil {
			return nil, err
		}
	}
	return known, nil
}

func (r *Registry) numbered(ctx context.Context, number int) (*policy.Policy, error) {
	v, err := r.version(ctx, number)
	if err != nil {
		return nil, err
	}
	return r.Policy(ctx, v)
}

// step checks the promotion that followed from.
func (r *Registry) step(ctx context.Context, from *Live, number int) (*Live, error) {
	v, err := r.version(ctx, number)
	if errors.Is(err, ErrNotFound) {
		err = fmt.Errorf("%w: %w", ErrRefused, err)
	}
	if err != nil {
		return nil, err
	}
	b, err := r.ballot(ctx, from, v)
	if err != nil {
		return nil, err
	}
	var signoffs []Signoff
	if i := slices.IndexFunc(v.Promotions, func(p Promotion) bool { return p.Seq == from.Seq+1 }); i >= 0 {
		signoffs = v.Promotions[i].Signoffs
	}
	if _, missing := b.count(signoffs); missing != "" {
		return nil, fmt.Errorf("%w: version %d lacks %s", ErrRefused, number, missing)
	}
	p, err := r.Policy(ctx, v)
	return &Live{from.Seq + 1, number, p}, err
}

// ballot returns the question whether v is to follow the version in force.
func (r *Registry) ballot(ctx context.Context, under *Live, v *Version) (_ *ballot, err error) {
	b, after := &ballot{version: v, deciding: under.Policy}, "nothing"
	if under.Policy != nil {
		after = under.Policy.ID().Hash
	} else if b.deciding, err = r.Policy(ctx, v); err != nil {
		return nil, err
	}
	b.statement = fmt.Sprintf("in %s, promotion %d makes %s by %q follow %s", r.options.Realm, under.Seq+1, v.Policy.Hash, v.Author.By, after)
	return b, nil
}

// Shadowing returns the shadow version, or nil if there is none.
func (r *Registry) Shadowing(ctx context.Context) (v *Version, err error) {
	err = r.store.View(ctx, func(from store.Reader) error {
		var number int
		if err := get(from, shadowKey, &number); err != nil || number == 0 {
			return err
		}
		v, err = loadVersion(from, number)
		return err
	})
	return v, err
}

// Watch calls promoted when the active version may have changed, and shadowed
// when the shadow may have. They must be quick, and not use the registry.
func (r *Registry) Watch(promoted, shadowed func()) (stop func()) {
	stopLine := r.store.Watch(lineKey, func(string) { promoted() })
	stopShadow := r.store.Watch(shadowKey, func(string) { shadowed() })
	return func() {
		stopLine()
		stopShadow()
	}
}
