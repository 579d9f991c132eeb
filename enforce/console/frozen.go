package console

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/verdict"
)

const maxReason = 2000

type frozenPage struct {
	Listed []verdict.Frozen // newest first
	Others int
}

func (c *console) frozen(_ *visit, f *frame) (any, error) {
	n := min(len(f.Frozen), 10*pageSize)
	listed := slices.Clone(f.Frozen[len(f.Frozen)-n:])
	slices.Reverse(listed)
	return frozenPage{listed, len(f.Frozen) - n}, nil
}

// target reads whom a request is about. A name in the address is exact, as
// from a button beside that name; one in the body was typed.
func (v *visit) target() (f verdict.Frozen, err error) {
	if err := f.Extent.UnmarshalText([]byte(v.Form.Get("extent"))); err != nil {
		return f, badInput(err)
	}
	if f.Name = v.URL.Query().Get("name"); f.Name == "" && f.Extent != verdict.PerFleet {
		f.Name = strings.TrimSpace(v.PostForm.Get("name"))
	}
	return f, nil
}

func (c *console) freeze(v *visit) (reply, error) {
	f, err := v.target()
	if err != nil {
		return reply{}, err
	}
	if f.By, f.Reason = v.name, strings.TrimSpace(v.Form.Get("reason")); len(f.Reason) > maxReason {
		return reply{}, badInput(fmt.Errorf("the reason is longer than %d bytes", maxReason))
	}
	if err := c.gate.Freeze(v.Context(), f); err != nil {
		return reply{}, refused(err)
	}
	say := fmt.Sprintf("Froze %s.", f)
	if c.unseen(v, f) {
		say = fmt.Sprintf("Froze %s, but no recent decision has that name, so this may stop nobody: check its spelling.", f)
	}
	return reply{"done", done{Say: say}}, nil
}

// unseen reports whether a name looks mistyped.
func (c *console) unseen(v *visit, f verdict.Frozen) bool {
	q, tail := audit.Query{Kind: audit.KindDecision, Unmasked: true}, audit.Tail{Count: 1, Depth: 20_000, Content: 1}
	switch f.Extent {
	case verdict.PerAgent:
		q.Agent = f.Name
	case verdict.PerSession:
		q.Session = f.Name
	case verdict.PerTask:
		q.Task = f.Name
	case verdict.PerRole:
		tail.Count = 0 // the log has no filter for it
	default:
		return false
	}
	found, _, _, err := c.gate.Log().Latest(v.Context(), q, tail)
	return err == nil && !slices.ContainsFunc(found, func(e *audit.Entry) bool {
		return f.Extent != verdict.PerRole || e.Decision.Agent.Role == f.Name
	})
}

func (c *console) lift(v *visit) (reply, error) {
	f, err := v.target()
	if err != nil {
		return reply{}, err
	}
	all, err := c.gate.Frozen(v.Context())
	if err != nil {
		return reply{}, err
	}
	if slices.ContainsFunc(all, func(now verdict.Frozen) bool {
		return now.Extent == f.Extent && now.Name == f.Name && strconv.FormatInt(now.Time.UnixNano(), 10) != v.Form.Get("since")
	}) {
		return reply{}, refused(errors.New("it has been frozen again since this was shown: read the new reason first"))
	}
	if err := c.gate.Unfreeze(v.Context(), f.Extent, f.Name, v.key); err != nil {
		return reply{}, refused(err)
	}
	return reply{"done", done{Say: fmt.Sprintf("Lifted the freeze of %s.", f)}}, nil
}
