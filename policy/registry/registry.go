// Package registry keeps the versions of a policy, and lets one go live only
// when the right people have signed it.
//
// A version is a draft, then the shadow, then active. A promotion needs passing
// tests and a signature from each line of defence, or from as many lines as the
// policy's quorum asks, none of them the author's. The people and the quorum are
// those of the version in force; only the first version brings its own.
//
// A signature is for one hash at one place in the line of promotions. It lapses
// when another version is promoted, so a rollback is signed anew.
package registry

import (
	"context"
	"errors"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

// The purposes for which people sign, as a [person.Warrant] lists them.
const (
	PurposeDraft  = "policy-draft"
	PurposeShadow = "policy-shadow"
	PurposeSign   = "policy-sign"
)

// The kinds of entry that a registry logs. The body of each is an [Entry].
const (
	KindDraft     = "policy-draft"
	KindShadow    = "policy-shadow"
	KindSignoff   = "policy-signoff"
	KindPromotion = "policy-promotion"
	// KindUndone follows an entry whose step another one overtook.
	KindUndone = "policy-undone"
)

// A Stage is where a version stands.
type Stage string

// The stages.
const (
	Draft   Stage = "draft"
	Shadow  Stage = "shadow"
	Active  Stage = "active"
	Retired Stage = "retired"
)

// A Version is one text of the policy.
type Version struct {
	Number int              `json:"number"`
	Policy verdict.PolicyID `json:"policy"`
	Stage  Stage            `json:"stage,omitempty"`
	Author Signoff          `json:"author"`
	// Shadowed says that it has been the shadow at some time.
	Shadowed bool `json:"shadowed,omitempty"`
	// Signoffs are those that count towards promoting it now.
	Signoffs []Signoff `json:"signoffs,omitempty"`
	// Missing says in words what a promotion still needs, if anything.
	Missing    string      `json:"missing,omitempty"`
	Promotions []Promotion `json:"promotions,omitempty"`
}

// A Signoff is one person's signature.
type Signoff struct {
	By        string            `json:"by"`
	Line      int               `json:"line,omitempty"`
	Signature *person.Signature `json:"signature"`
}

// A Promotion is one time that a version became active.
type Promotion struct {
	Seq      int       `json:"seq"` // among all promotions, from 1
	Time     time.Time `json:"time"`
	Rollback bool      `json:"rollback,omitempty"`
	Signoffs []Signoff `json:"signoffs"`
}

// An Entry is what the log says of one step: enough to check its signatures offline.
type Entry struct {
	Version   int              `json:"version"` // 0 if shadowing stops
	Policy    verdict.PolicyID `json:"policy,omitzero"`
	Statement string           `json:"statement"`
	Signoffs  []Signoff        `json:"signoffs"`
	Rollback  bool             `json:"rollback,omitempty"`
}

// ErrNotFound says that no version goes by that name.
var ErrNotFound = errors.New("there is no such version")

// Options connect a registry to a gate. Test and Log are required.
type Options struct {
	// Test runs a policy's tests.
	Test func(context.Context, *policy.Policy) error
	// Log returns once the event is durable.
	Log func(*audit.Event) error
	// Realm is part of all that is signed, so that a signature is good in one state only.
	Realm string
	// Founder refuses those who may not be the author of a first version, such as
	// strangers to a policy file in force. It is asked at the draft and the promotion.
	Founder func(ctx context.Context, publicKey string) error
	// Sync brings the caller's own gate and the registry up to date with each other.
	Sync func(context.Context) error
	// Step, if set, runs what logs and stores one step, so that the caller can keep
	// the log and the store open until it returns.
	Step func(func() error) error
}

// A Registry is the one line of versions in a store. It is safe for concurrent
// use, and any number of processes can share the store.
type Registry struct {
	store    store.Store
	options  Options
	compiled *lru.Cache[string, *policy.Policy] // by hash
}

// New returns the registry in s. It does no I/O.
func New(s store.Store, o Options) *Registry {
	compiled, _ := lru.New[string, *policy.Policy](4) // fails only for a size below 1
	return &Registry{s, o, compiled}
}

func (r *Registry) sync(ctx context.Context) error {
	if r.options.Sync == nil {
		return nil
	}
	return r.options.Sync(ctx)
}
