package console

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/policy"
)

const pageSize = 50

type inboxPage struct {
	Calls []*approval.Held
	More  string // the id after which the list goes on

	Call    *approval.Held // the one that is open
	Shown   string
	Missing []policy.Approvers
	Barred  error // why this person cannot approve it
}

// shown names what a person has seen of a call. Only a page that holds all of
// that carries it, and an approval must bring it back.
func shown(h *approval.Held) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %s %q %s", h.ID, h.Act, h.Tool, h.Args)))
}

func (c *console) inbox(v *visit, f *frame) (_ any, err error) {
	ctx, inbox, p := v.Context(), c.gate.Inbox(), new(inboxPage)
	if p.Calls, err = c.waiting(v, v.Form.Get("after"), pageSize+1); err != nil {
		return nil, err
	}
	if len(p.Calls) > pageSize {
		p.Calls, p.More = p.Calls[:pageSize], p.Calls[pageSize-1].ID
	}
	id := v.Form.Get("id")
	if id == "" && len(p.Calls) > 0 && p.Calls[0].Args != nil && !f.Polled {
		id = p.Calls[0].ID
	}
	if id == "" {
		return p, nil
	}
	if p.Call, err = inbox.Get(ctx, id); err != nil {
		return nil, err
	}
	if f.Poll = f.With("id", id, "poll", "1"); !f.Polled {
		p.Shown = shown(p.Call)
	}
	p.Barred = inbox.CanApprove(ctx, id, v.key)
	p.Missing, err = inbox.Missing(ctx, id)
	return p, err
}

// waiting returns pending calls that hold every word of the visit's search.
func (c *console) waiting(v *visit, after string, limit int) (found []*approval.Held, err error) {
	words := strings.Fields(strings.ToLower(v.Form.Get("q")))
	if len(words) == 0 {
		return c.gate.Inbox().List(v.Context(), after, limit)
	}
	all, err := c.gate.Inbox().List(v.Context(), after, 0)
	for _, h := range all {
		about := strings.ToLower(strings.Join([]string{h.ID, h.Agent.ID, h.Agent.Role, h.Session, h.Tool, h.Rule, string(h.Args)}, " "))
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(about, word) }) {
			if found = append(found, h); len(found) == limit {
				break
			}
		}
	}
	return found, err
}

func (c *console) approve(v *visit) (reply, error) {
	h, err := c.gate.Inbox().Get(v.Context(), v.Form.Get("id"))
	if err != nil {
		return reply{}, err
	}
	if v.Form.Get("shown") != shown(h) {
		return reply{}, refused(errors.New("this is not the call that was shown: open it again"))
	}
	if h, err = c.gate.Inbox().Approve(v.Context(), h.ID, v.key); err != nil {
		return reply{}, refused(err)
	}
	if h.State == approval.Pending {
		return c.onward(v, h, "Signed %.60s. It still waits for others.")
	}
	return c.onward(v, h, "Approved %.60s. It can run once.")
}

func (c *console) reject(v *visit) (reply, error) {
	h, err := c.gate.Inbox().Reject(v.Context(), v.Form.Get("id"), v.key, strings.TrimSpace(v.Form.Get("reason")))
	if err != nil {
		return reply{}, refused(err)
	}
	return c.onward(v, h, "Rejected %.60s.")
}

// onward leads from a call that was decided to the next one.
func (c *console) onward(v *visit, h *approval.Held, say string) (reply, error) {
	place := []string{"q", v.Form.Get("q")}
	// The vote stands even if the list cannot be read.
	if next, _ := c.waiting(v, h.ID, 1); len(next) > 0 {
		place = append(place, "id", next[0].ID, "after", v.Form.Get("after"))
	}
	return reply{"done", done{Say: fmt.Sprintf(say, h.Tool), Next: "#" + address("inbox", place...)}}, nil
}
