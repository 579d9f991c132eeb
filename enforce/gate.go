package enforce

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce/alert"
	"github.com/stilegate/stilegate/enforce/internal/session"
	"github.com/stilegate/stilegate/enforce/sandbox"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
)

// Config says what a gate enforces and where it keeps its state. Only Policy
// is required.
type Config struct {
	// Policy is what to enforce. If the state has an active version (see
	// [Gate.Registry]), it must be that version, or nil.
	Policy *policy.Policy
	// NoReload keeps a policy from [policy.Load] as it is when its file changes.
	NoReload bool
	// Observe judges and logs calls, and lets them run whatever the verdict.
	// Freezes by people, sessions, the log, the sandbox, guard:self and
	// guard:address still hold.
	Observe bool

	// Dir is the state folder, which supplies the defaults for Store, Log and
	// Secret. The default is ".stilegate". Several processes may share it.
	Dir string
	// Store keeps spending, labels and grants. The gate does not close it.
	Store store.Store
	// Log keeps the audit log.
	Log audit.Storage
	// Secret is 32 random bytes or more, from which all default keys derive.
	Secret []byte
	// AuthorityKey and LogKey are Ed25519 keys that sign grants and the log's
	// checkpoints in place of the derived ones.
	AuthorityKey, LogKey crypto.Signer
	// GrantLifetime is how long a signed grant is good, by default an hour.
	// Grants renew themselves, and a token can wait for at least half of it.
	GrantLifetime time.Duration

	// Buffered lets a call start before its decision is on disk. A crash can
	// then lose the log's last second, although those calls ran. Spending and
	// labels are not affected.
	Buffered bool

	// KeepModelRequests keeps requests to models beside the log, as other
	// arguments are. Each repeats the conversation, so by default only a hash is.
	KeepModelRequests bool

	// HoldFor is how long a held call waits for people, by default a day.
	HoldFor time.Duration

	// Root is where relative paths start. The default is the working folder.
	Root string
	// OwnFiles are more files that guard:self and the sandbox keep from agents,
	// as they do the policy: a server's keys, or a list of MCP servers.
	OwnFiles []string
	// Unconfined runs commands without a sandbox, whatever the policy asks for,
	// as on a laptop that has none. Each entry in the log then says so.
	Unconfined bool
	// Limits cap each run of a [Gate.Command]. A zero field has its default.
	Limits sandbox.Limits
	// LiveFacts are facts that change while sessions run.
	LiveFacts []LiveFact
	// Alerts are where this process delivers alerts, its own and those of others.
	// Without any, alerts are only stored.
	Alerts []alert.Sink
	// Tracer, if set, is told of each call, for spans and metrics.
	Tracer Tracer
}

// A Gate judges, records and lets through the calls of any number of sessions.
// It is safe for concurrent use.
type Gate struct {
	inForce atomic.Pointer[edition]
	config  Config

	store    store.Store
	log      recorder
	ledger   *budget.Ledger
	memories *session.Manager
	live     []*liveFact
	identities
	surroundings
	oversight
	alerting
	versions

	outside sync.Map // the calls that this process has bound to enforcers, by audit.ID
	owed    owed

	attached bool // for people only: see Attach
	swapping sync.Mutex
	closed   atomic.Bool
	closers  []func() error
}

// Open runs the policy's tests, opens or makes the state, and returns a gate.
func Open(ctx context.Context, config Config) (*Gate, error) {
	g := &Gate{config: config}
	g.config.Dir = cmp.Or(config.Dir, defaultDir)
	if err := g.config.checkPolicy(ctx); err != nil {
		return nil, err
	}
	return g.open(ctx, g.openState)
}

// open wires the gate's parts to the store and log that state provides.
func (g *Gate) open(ctx context.Context, state func(context.Context) (secret, error)) (_ *Gate, err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, g.Close())
		}
	}()
	if g.live, err = newLiveFacts(g.config.LiveFacts); err != nil {
		return nil, err
	}
	secret, err := state(ctx)
	if err != nil {
		return nil, err
	}
	if err := g.openAlerts(); err != nil {
		return nil, err
	}
	g.ledger = budget.Open(g.store, secret.key("budget"))
	g.ledger.Near = g.nearCap
	g.memories = session.NewManager(g.store, secret.key("session"))
	g.closers = append(g.closers, g.ledger.Close, g.memories.Close)
	if err := g.openSurroundings(); err != nil {
		return nil, err
	}
	if err := g.openIdentities(ctx, secret); err != nil {
		return nil, err
	}
	g.openOversight(secret)
	if err := g.openVersions(ctx, secret); err != nil {
		return nil, err
	}
	g.watchAcks()
	return g, nil
}

// Close writes what is still in memory, gives back unspent leases and publishes
// the log's checkpoint. Every later call is refused, and the contexts of those
// that still run end.
func (g *Gate) Close() error {
	if g.closed.Swap(true) {
		return nil
	}
	var err error
	for _, release := range slices.Backward(g.closers) {
		err = errors.Join(err, release())
	}
	return err
}

// Policy returns the policy in force.
func (g *Gate) Policy() *policy.Policy { return g.inForce.Load().policy }

// SetPolicy runs a policy's tests and, if they pass, logs it and puts it in
// force in one step. A call keeps the policy that it began under until it ends.
// It fails once the state has an active version, and on a gate from [Attach].
func (g *Gate) SetPolicy(ctx context.Context, p *policy.Policy) error {
	return g.replacePolicy(ctx, nil, p)
}

var errReplaced = errors.New("another policy has gone live in the meantime")

// replacePolicy is SetPolicy, provided that old, if it is given, is still in force.
func (g *Gate) replacePolicy(ctx context.Context, old, p *policy.Policy) error {
	if g.attached {
		return errAttached
	}
	if err := proveFit(ctx, p, g.config.Root); err != nil {
		return err
	}
	next, err := g.newEdition(p)
	if err != nil {
		return err
	}
	g.swapping.Lock()
	defer g.swapping.Unlock()
	if old != nil && old != g.Policy() {
		return errReplaced
	}
	if g.active.Seq > 0 {
		return errGoverned
	}
	err = g.log.event(&audit.Event{Kind: "policy", Body: p.ID(), Behind: g.config.Buffered})
	if err == nil {
		err = g.keeper.Publish(ctx, next.roster, g.Policy().ID().Name)
	}
	if err != nil {
		return fmt.Errorf("the new policy is not in force: %w", err)
	}
	g.inForce.Store(next)
	return nil
}
