package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stilegate/stilegate/store"
)

// List returns all versions, newest first.
func (r *Registry) List(ctx context.Context) (all []*Version, err error) {
	under, err := r.Follow(ctx, new(Live))
	if err != nil {
		return nil, err
	}
	var shadow int
	err = r.store.View(ctx, func(from store.Reader) error {
		all = []*Version{}
		return errors.Join(get(from, shadowKey, &shadow), from.Scan(versionKeys, func(_ string, value []byte) error {
			all = append(all, new(Version))
			return json.Unmarshal(value, all[len(all)-1])
		}))
	})
	if err != nil {
		return nil, err
	}
	for _, v := range all {
		switch {
		case v.Number == under.Number:
			v.Stage = Active
			continue
		case v.Number == shadow:
			v.Stage = Shadow
		case len(v.Promotions) > 0:
			v.Stage = Retired
		default:
			v.Stage = Draft
		}
		b, err := r.ballot(ctx, under, v)
		if err != nil {
			return nil, err
		}
		v.Signoffs, v.Missing = b.readiness(under)
	}
	slices.Reverse(all)
	return all, nil
}

// readiness returns the version's good sign-offs, and what else a promotion needs.
func (b *ballot) readiness(under *Live) ([]Signoff, string) {
	good, missing := b.count(b.version.Signoffs)
	if under.Seq > 0 && !b.version.Shadowed && len(b.version.Promotions) == 0 {
		missing = strings.TrimSuffix("a turn as the shadow and "+missing, " and ")
	}
	return good, missing
}

// shortestHash keeps a mistyped number from passing for the start of a hash.
const shortestHash = 8

// Get returns the version that a number, the start of a hash, "active" or
// "shadow" names, or for "previous" the one that was active before.
func (r *Registry) Get(ctx context.Context, name string) (*Version, error) {
	all, err := r.List(ctx)
	if err != nil {
		return nil, err
	}
	name = strings.ToLower(strings.TrimSpace(name))
	promotions := 0
	for _, v := range all {
		promotions += len(v.Promotions)
	}
	all = slices.DeleteFunc(all, func(v *Version) bool {
		previous := slices.ContainsFunc(v.Promotions, func(p Promotion) bool { return p.Seq == promotions-1 })
		return name != strconv.Itoa(v.Number) && name != string(v.Stage) && (name != "previous" || !previous) &&
			(len(name) < shortestHash || !strings.HasPrefix(v.Policy.Hash, name))
	})
	switch len(all) {
	case 0:
		return nil, fmt.Errorf("%w: %q", ErrNotFound, name)
	case 1:
		return all[0], nil
	}
	return nil, fmt.Errorf("%q names %d versions: give the number", name, len(all))
}
