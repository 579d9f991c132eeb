package approval

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/bell"
	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
)

// An Inbox is where people see and decide held calls. It is safe for
// concurrent use, and any number of processes can share its store.
type Inbox struct {
	store   store.Store
	log     func(*audit.Event) error
	step    func(func() error) error
	witness witness
	spent   *spent
}

var errEnough = errors.New("enough")

// List returns pending calls, oldest first: those after the id after, which may
// be empty, and at most limit of them unless that is 0.
func (in *Inbox) List(ctx context.Context, after string, limit int) (page []*Held, err error) {
	now := in.store.Now()
	err = in.store.View(ctx, func(r store.Reader) error {
		page = []*Held{}
		return r.Scan(pendingKeys, func(key string, value []byte) error {
			if key[len(pendingKeys):] <= after {
				return nil
			}
			h, err := decode(value, now)
			if err != nil || h.State != Pending {
				return err
			}
			if page = append(page, h); len(page) == limit {
				return errEnough
			}
			return nil
		})
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return page, err
}

var idForm = regexp.MustCompile(`^[0-9a-z-]{1,32}$`)

func normalID(id string) string { return strings.ToLower(strings.TrimSpace(id)) }

// Get returns a held call, whole and in any state, until a week after it expires.
func (in *Inbox) Get(ctx context.Context, id string) (h *Held, err error) {
	h, _, err = in.get(ctx, id)
	return h, err
}

func (in *Inbox) get(ctx context.Context, id string) (h *Held, roster *Roster, err error) {
	if id = normalID(id); !idForm.MatchString(id) {
		return nil, nil, ErrNotFound
	}
	err = in.store.View(ctx, func(r store.Reader) error {
		if h, err = load(r, id, in.store.Now()); err == nil {
			roster, err = loadRoster(r, h.Policy.Name)
		}
		return err
	})
	return h, roster, err
}

// Missing returns who must still approve a held call.
func (in *Inbox) Missing(ctx context.Context, id string) ([]policy.Approvers, error) {
	h, roster, err := in.get(ctx, id)
	if err != nil {
		return nil, err
	}
	return roster.unmet(h), nil
}

// Who is [Roster.Who] for what concerns the whole state, such as a freeze: a
// person of any roster will do, and the owner only if there is none.
func (in *Inbox) Who(ctx context.Context, key *person.Key) (name string, err error) {
	rosters, err := in.Rosters(ctx)
	if err != nil {
		return "", err
	}
	if len(rosters) == 0 {
		return owner, nil
	}
	var refusals []error
	for _, roster := range rosters {
		if name, err = roster.Who(key); err == nil {
			return name, nil
		}
		refusals = append(refusals, fmt.Errorf("policy %s: %w", roster.Policy, err))
	}
	return "", errors.Join(refusals...)
}

// Wait returns a held call once it is no longer pending, or when ctx ends.
func (in *Inbox) Wait(ctx context.Context, id string) (*Held, error) {
	changed, unwatch := in.watch(pendingKeys + normalID(id))
	defer unwatch()
	for {
		h, err := in.Get(ctx, id)
		if err != nil || h.State != Pending {
			return h, err
		}
		select {
		case <-changed:
		case <-time.After(h.Expires.Sub(in.store.Now())):
		case <-ctx.Done():
			return h, ctx.Err()
		}
	}
}

// watch returns a channel that is ready once a key under prefix has changed.
func (in *Inbox) watch(prefix string) (_ <-chan struct{}, stop func()) {
	changed := bell.New()
	return changed, in.store.Watch(prefix, func(string) { changed.Ring() })
}
