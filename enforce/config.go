package enforce

import (
	"cmp"
	"context"
	"crypto"
	"fmt"
	"slices"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/alert"
	"github.com/stilegate/stilegate/enforce/internal/facts"
	"github.com/stilegate/stilegate/enforce/internal/state"
	"github.com/stilegate/stilegate/enforce/sandbox"
	"github.com/stilegate/stilegate/identity"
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

// A LiveFact is a fact that changes while sessions run, such as how many people
// stand in a zone. It is fetched only for calls whose rules read it, and hides
// a session's fact of the same name.
//
// If Fetch fails or panics, or its value is older than MaxAge, the fact is
// unknown: every rule that reads it fails, and a failing rule never helps.
type LiveFact struct {
	Name   string
	MaxAge time.Duration
	// Fetch returns a JSON value, and the time at which it was true. Its
	// context ends after five seconds.
	Fetch func(context.Context) (value any, asOf time.Time, err error)
}

func (c *Config) location() *state.Location {
	return &state.Location{Dir: state.Folder(c.Dir), Store: c.Store, Log: c.Log, Secret: c.Secret, LogKey: c.LogKey}
}

func (c *Config) grantLifetime() time.Duration { return cmp.Or(c.GrantLifetime, time.Hour) }

func (c *Config) holdFor() time.Duration { return cmp.Or(max(c.HoldFor, 0), 24*time.Hour) }

// ownFiles returns those of the gate's own files that the configuration names.
// A dry run guards the default state folder, so that it answers as a gate would.
func (c *Config) ownFiles() []string {
	named := append([]string{state.Folder(c.Dir)}, c.OwnFiles...)
	for _, signer := range []crypto.Signer{c.AuthorityKey, c.LogKey} {
		if key, ok := signer.(*identity.PrivateKey); ok && key != nil && key.Path() != "" {
			named = append(named, key.Path())
		}
	}
	return named
}

func (c *Config) liveFacts() (all []*facts.Live, _ error) {
	for _, f := range c.LiveFacts {
		repeated := slices.ContainsFunc(all, func(other *facts.Live) bool { return other.Name == f.Name })
		if f.Name == "" || repeated || f.Fetch == nil || f.MaxAge < 0 {
			return nil, fmt.Errorf("the live fact %q needs a name of its own, a Fetch function and a MaxAge of 0 or more", f.Name)
		}
		all = append(all, facts.NewLive(facts.Source(f)))
	}
	return all, nil
}
