package replay

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/edition"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/enforce/internal/trail"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/verdict"
)

// An era is the time of one policy in one process.
type era struct {
	*trail.Basis
	stage   *stage
	edition edition.Edition // the stage's, with the own files of that time
	same    bool            // it is the very policy that is being tried
	// labels and tables are those that the two policies define differently.
	labels, tables []string
}

type eraKey struct {
	writer [10]byte
	policy string
}

func keyOfEra(id audit.ID, policy string) eraKey { return eraKey{[10]byte(id[:]), policy} }

func (r *replayer) begin(key eraKey, b *trail.Basis) (err error) {
	e := &era{Basis: b, same: key.policy == r.policy.ID().Hash}
	if e.stage, err = r.stageAt(b.Root); err != nil {
		return err
	}
	e.edition = *e.stage.Edition
	e.edition.Own = b.Own
	for _, parts := range []map[string]string{b.Defined, r.defined} {
		for part := range parts {
			switch kind, name, _ := strings.Cut(part, ":"); {
			case r.alike(e, part):
			case kind == "label" && !slices.Contains(e.labels, name):
				e.labels = append(e.labels, name)
			case kind == "remember" && !slices.Contains(e.tables, name):
				e.tables = append(e.tables, name)
			}
		}
	}
	r.eras[key], r.eras[eraKey{writer: key.writer}] = e, e
	return nil
}

// alike reports whether both policies define a label, table, budget or guard in the same words.
func (r *replayer) alike(e *era, part string) bool {
	return e.same || e.Defined[part] == r.defined[part]
}

// eraOf takes a policy that the log does not describe to define everything differently.
func (r *replayer) eraOf(e *audit.Entry) (*era, error) {
	key := keyOfEra(e.ID, e.Decision.Policy.Hash)
	if known := r.eras[key]; known != nil {
		return known, nil
	}
	b := *cmp.Or(r.eras[eraKey{writer: key.writer}], &era{Basis: &trail.Basis{Place: trail.Place{Root: r.root}}}).Basis
	b.Defined = nil
	err := r.begin(key, &b)
	return r.eras[key], err
}

// A stage is the policy that is being tried, at one root.
type stage struct {
	*edition.Edition
	own map[verdict.Agent]*edition.Reach // of sessions on their own authority
}

func (r *replayer) stageAt(root string) (*stage, error) {
	if r.stages[root] == nil {
		resolver, err := canon.NewResolver(root, os.Getenv("PATH"))
		if err != nil {
			return nil, err
		}
		e, err := edition.New(r.policy, edition.Site{Resolver: resolver})
		if err != nil {
			return nil, err
		}
		r.stages[root] = &stage{e, map[verdict.Agent]*edition.Reach{}}
	}
	return r.stages[root], nil
}

// reachOf makes the seat's handoffs again, under the stage's policy.
func (st *stage) reachOf(s *seat) *edition.Reach {
	if s.reach != nil && s.stage == st {
		return s.reach
	}
	var from *edition.Reach
	if s.sender != nil {
		from = st.reachOf(s.sender)
	}
	l := identity.Link{ID: s.link.ID, Agent: s.link.Agent, Role: s.link.Role, Level: s.link.Level}
	switch agent := edition.AgentOf(&l); {
	case s.token != nil:
		if err := st.HandOver(from, &l, *s.token); err != nil {
			s.reach = edition.Refused(agent, guard.Of(err))
		} else {
			s.reach = st.Narrow(from, &l)
		}
	case from != nil:
		s.reach = st.Grant(from, &l)
	default:
		if st.own[agent] == nil {
			st.own[agent] = st.Grant(nil, &l)
		}
		s.reach = st.own[agent]
	}
	s.stage = st
	return s.reach
}
