package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
)

const (
	versionKeys = "policy/1/version/"
	sourceKeys  = "policy/1/source/"
	tallyKeys   = "policy/1/tally/"
	lineKey     = "policy/1/line"   // the version that each promotion made active
	shadowKey   = "policy/1/shadow" // a version's number
	countKey    = "policy/1/count"  // of versions
)

func numbered(prefix string, n int) string { return fmt.Sprintf("%s%08d", prefix, n) }

// get leaves to as it is if the key is absent.
func get[T any](r store.Reader, key string, to *T) error {
	value, err := r.Get(key)
	if value == nil || err != nil {
		return err
	}
	return json.Unmarshal(value, to)
}

func put[T any](tx store.Tx, key string, v T) error {
	value, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return tx.Put(key, value, 0)
}

func loadVersion(r store.Reader, number int) (*Version, error) {
	v := new(Version)
	if err := get(r, numbered(versionKeys, number), v); err != nil {
		return nil, err
	}
	if v.Number == 0 {
		return nil, fmt.Errorf("%w: %d", ErrNotFound, number)
	}
	return v, nil
}

// amend changes a stored version.
func amend(tx store.Tx, number int, change func(*Version)) error {
	v, err := loadVersion(tx, number)
	if err != nil {
		return err
	}
	change(v)
	return put(tx, numbered(versionKeys, number), v)
}

func (r *Registry) version(ctx context.Context, number int) (v *Version, err error) {
	err = r.store.View(ctx, func(from store.Reader) error {
		v, err = loadVersion(from, number)
		return err
	})
	return v, err
}

// Source returns a version's text.
func (r *Registry) Source(ctx context.Context, v *Version) (text []byte, err error) {
	err = r.store.View(ctx, func(from store.Reader) error {
		text, err = from.Get(numbered(sourceKeys, v.Number))
		return err
	})
	return text, err
}

// Policy returns a version, compiled.
func (r *Registry) Policy(ctx context.Context, v *Version) (*policy.Policy, error) {
	if p, ok := r.compiled.Get(v.Policy.Hash); ok {
		return p, nil
	}
	text, err := r.Source(ctx, v)
	if err != nil {
		return nil, err
	}
	p, err := policy.Compile(text)
	if err != nil {
		return nil, fmt.Errorf("version %d does not compile here: %w", v.Number, err)
	}
	if p.ID().Hash != v.Policy.Hash {
		return nil, fmt.Errorf("%w: the text of version %d is not the one that was drafted", ErrRefused, v.Number)
	}
	r.compiled.Add(v.Policy.Hash, p)
	return p, nil
}

var errOvertaken = errors.New("the versions changed in the meantime: look again")

// commit logs a step and then stores it, unless a promotion has come between.
func (r *Registry) commit(ctx context.Context, kind string, entry Entry, under *Live, write func(store.Tx) error) error {
	step := func() error { return r.logAndStore(ctx, kind, entry, under, write) }
	if r.options.Step == nil {
		return step()
	}
	return r.options.Step(step)
}

func (r *Registry) logAndStore(ctx context.Context, kind string, entry Entry, under *Live, write func(store.Tx) error) error {
	if err := r.options.Log(&audit.Event{Kind: kind, Body: entry}); err != nil {
		return err
	}
	err := r.store.Update(ctx, func(tx store.Tx) error {
		var line []int
		if err := get(tx, lineKey, &line); err != nil {
			return err
		}
		if len(line) != under.Seq {
			return errOvertaken
		}
		return write(tx)
	})
	if errors.Is(err, errOvertaken) {
		return errors.Join(err, r.options.Log(&audit.Event{Kind: KindUndone, Body: entry}))
	}
	return err
}
