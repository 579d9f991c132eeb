package enforce

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce/alert"
	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/enforce/internal/binding"
	"github.com/stilegate/stilegate/enforce/internal/busy"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/edition"
	"github.com/stilegate/stilegate/enforce/internal/facts"
	"github.com/stilegate/stilegate/enforce/internal/files"
	"github.com/stilegate/stilegate/enforce/internal/freeze"
	"github.com/stilegate/stilegate/enforce/internal/reload"
	"github.com/stilegate/stilegate/enforce/internal/session"
	"github.com/stilegate/stilegate/enforce/internal/state"
	"github.com/stilegate/stilegate/enforce/internal/strikes"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

// A Gate judges, records and lets through the calls of any number of sessions.
// It is safe for concurrent use.
type Gate struct {
	config   Config
	attached bool // for people only: see Attach

	secret   state.Secret
	store    store.Store
	log      recorder
	resolver *canon.Resolver
	tree     files.Tree
	live     []*facts.Live

	authority *identity.Authority
	ledger    *budget.Ledger
	memories  *session.Manager
	freezes   *freeze.Board
	keeper    *approval.Keeper
	actKey    [32]byte      // hashes held calls
	outbox    *alert.Outbox // nil in a dry run
	strikes   strikes.Counter
	bindings  *binding.Book[call]

	inForce   atomic.Pointer[edition.Edition]
	described atomic.Pointer[edition.Edition] // the last whose basis is in the log
	swapping  sync.Mutex
	versions
	lifetime

	lastFault atomic.Pointer[string] // see tellHost
}

// Open runs the policy's tests, opens or makes the state, and returns a gate.
func Open(ctx context.Context, config Config) (*Gate, error) {
	if config.Policy != nil {
		if err := proveFit(ctx, config.Policy, config.Root); err != nil {
			return nil, err
		}
	} else if exists, err := config.location().Exists(); !exists {
		return nil, cmp.Or(err, ErrNoPolicy)
	}
	return (&Gate{config: config}).open(ctx, nil)
}

// Attach opens a gate's state for those who oversee it: to decide held calls,
// freeze, and read budgets. Unlike [Open] it needs no policy, and one that it is
// given does not go live: it names no people, and the gate refuses every call.
func Attach(ctx context.Context, config Config) (_ *Gate, err error) {
	if config.Policy == nil {
		if config.Policy, err = policy.Compile([]byte("name: none")); err != nil {
			return nil, err
		}
	}
	return (&Gate{config: config, attached: true}).open(ctx, nil)
}

// open wires the gate's parts to a state: kept, or else the one that its configuration names.
func (g *Gate) open(ctx context.Context, kept *state.State) (_ *Gate, err error) {
	g.life, g.stop = context.WithCancel(context.Background())
	g.calls, g.steps = busy.New(), busy.New()
	defer func() {
		if err != nil {
			err = errors.Join(err, g.Close())
		}
	}()
	c := &g.config
	if g.live, err = c.liveFacts(); err != nil {
		return nil, err
	}
	if g.resolver, err = canon.NewResolver(c.Root, os.Getenv("PATH")); err != nil {
		return nil, err
	}
	g.tree = files.NewTree(g.resolver.Root())
	if kept == nil {
		if kept, err = c.location().Open(ctx, c.Buffered); err != nil {
			return nil, err
		}
	}
	g.secret, g.store, g.log = kept.Secret, kept.Store, recorder{kept.Log, kept.Store.Now}
	g.closers = append(g.closers, kept.Close)

	if !g.dry() {
		if g.outbox, err = alert.Open(g.store, g.log.Sync, c.Alerts...); err != nil {
			return nil, err
		}
		g.closers = append(g.closers, g.outbox.Close)
	}
	g.ledger = budget.Open(g.store, g.secret.Key("budget"))
	g.ledger.Near = g.alertNearCap
	g.memories = session.NewManager(g.store, g.secret.Key("session"))
	g.closers = append(g.closers, g.ledger.Close, g.memories.Close)
	if err := g.openAuthority(ctx); err != nil {
		return nil, err
	}
	g.keeper, g.actKey = approval.NewKeeper(g.store, c.holdFor(), g.log.event, g.steps.Do), g.secret.Key("approval")
	g.freezes = freeze.Open(g.store, g.secret.Key("freeze"), func(f *verdict.Frozen) error { return frozenError{f} })
	g.closers = append(g.closers, g.freezes.Close)
	g.bindings = binding.NewBook[call](g.store)
	if err := g.openVersions(ctx); err != nil {
		return nil, err
	}

	if !g.dry() && !g.attached {
		g.watch(g.upholdRoster)
		g.watch(func(ctx context.Context) { g.bindings.Watch(ctx, g.giveUp) })
		if !c.NoReload {
			g.watch(reload.Watcher{InForce: g.Policy, Replace: g.replacePolicy, Refused: g.alertBadFile}.Run)
		}
	}
	return g, nil
}

// dry reports whether the gate is that of a [DryRun], and so has no log.
func (g *Gate) dry() bool { return g.log.Log == nil }

// Store returns the gate's state, with its values encrypted, for a part that is
// built on the gate and keeps keys under a prefix of its own. Do not close it.
func (g *Gate) Store() store.Store { return g.store }

// Log returns the gate's log, to read it or add events. Do not close it.
func (g *Gate) Log() *audit.Log { return g.log.Log }

// Inbox returns the held calls of every process that shares the gate's state.
func (g *Gate) Inbox() *approval.Inbox { return g.keeper.Inbox() }

// Alerts returns the alerts of every process that shares the gate's state.
func (g *Gate) Alerts() *alert.Outbox { return g.outbox }
