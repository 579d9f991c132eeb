package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/internal/state"
	"github.com/stilegate/stilegate/verdict"
)

// Listed is how many calls a [Group] or a [Skipped] lists. It counts them all.
const Listed = 100

// Config says which log to replay, and under which policy.
type Config struct {
	// Config has the candidate as its Policy, and names the state as for a gate.
	enforce.Config
	// Since and Until bound the calls that are reported. Earlier ones still
	// spend budgets and are remembered.
	Since, Until time.Time
	// Each, if set, gets every changed call, in order. Its error ends the replay.
	Each func(*Change) error
	// Progress is called now and then, with counts of entries, from another goroutine.
	Progress func(done, total int64)
}

// A Report is what a policy would have done otherwise.
type Report struct {
	Policy  verdict.PolicyID `json:"policy"`
	Calls   int64            `json:"calls"`
	Changed int64            `json:"changed"`
	// Loosened counts the changed calls whose verdict would be less strict.
	Loosened int64 `json:"loosened"`
	// Unjudged counts the calls that cannot be judged again.
	Unjudged int64      `json:"unjudged"`
	Groups   []*Group   `json:"groups"`  // the largest first
	Skipped  []*Skipped `json:"skipped"` // likewise
}

// A Group is the calls that one rule moves from one verdict to another. The
// rule is the stricter side's: the candidate's if it tightens, and the recorded
// one if it loosens. If From is To, the conditions differ.
type Group struct {
	Rule    string          `json:"rule"`
	From    verdict.Verdict `json:"from"`
	To      verdict.Verdict `json:"to"`
	Count   int64           `json:"count"`
	Changes []*Change       `json:"changes"` // the first [Listed]
}

// Skipped is the calls that cannot be judged again for one reason.
type Skipped struct {
	Why     string  `json:"why"`
	Count   int64   `json:"count"`
	Indexes []int64 `json:"indexes"` // in the log, of the first [Listed]
}

// A Change is one call that would have gone otherwise. Its texts come from
// agents: quote them for a terminal.
type Change struct {
	Call    int64         `json:"call"`  // its place among the log's decisions, from 1
	Index   int64         `json:"index"` // of its entry
	Time    time.Time     `json:"time"`
	Agent   verdict.Agent `json:"agent,omitzero"`
	Session string        `json:"session,omitempty"`
	Tool    string        `json:"tool"`
	// Args has credentials masked. It is left out if longer than 64 KiB.
	Args json.RawMessage `json:"args,omitempty"`
	Was  Side            `json:"was"`
	Now  Side            `json:"now"`
}

// A Side is one policy's answer.
type Side struct {
	Verdict verdict.Verdict `json:"verdict"`
	Rule    string          `json:"rule"`
	Reason  string          `json:"reason,omitempty"`
}

// Log judges each call in a log again, and reports those that would have gone
// otherwise. It changes nothing, and works beside running gates. Its memory
// grows with the log's sessions and the keys of budgets, not with its entries.
func Log(ctx context.Context, config Config) (_ *Report, err error) {
	if config.Policy == nil {
		return nil, errors.New("a replay needs a policy to try: set Config.Policy")
	}
	at := state.Location{Dir: state.Folder(config.Dir), Log: config.Log, Secret: config.Secret}
	secret, err := at.ReadSecret()
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("a replay reads the kept arguments, and so needs the state's secret")
	}
	if err != nil {
		return nil, err
	}
	storage := at.LogStorage()
	if config.Log == nil {
		defer func() { err = errors.Join(err, storage.Close()) }()
	}
	replayer := newReplayer(config.Policy, config.Root, secret)
	defer func() { err = errors.Join(err, replayer.close()) }()

	t := &tally{Config: &config, groups: map[groupKey]*Group{}, skipped: map[string]*Skipped{}}
	t.report = Report{Policy: config.Policy.ID(), Groups: []*Group{}, Skipped: []*Skipped{}}
	for e, err := range ahead(audit.Read(ctx, storage, audit.Query{Secret: secret.LogKey(), Unmasked: true, Progress: config.Progress})) {
		if err != nil {
			return nil, err
		}
		again, err := replayer.next(ctx, e)
		if err == nil && e.Decision != nil {
			err = t.add(e, &again)
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(t.report.Groups, func(a, b *Group) int { return cmp.Compare(b.Count, a.Count) })
	slices.SortStableFunc(t.report.Skipped, func(a, b *Skipped) int { return cmp.Compare(b.Count, a.Count) })
	return new(t.report), nil
}
