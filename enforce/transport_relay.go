package enforce

import (
	"errors"
	"net/http"
)

// Relay is a whole call of the tool http, for a request that another program is
// about to send and whose response the gate never sees. The session gets every
// label that the response could have, and a call to a model costs its estimate.
// The sender must check the address that a name resolves to.
//
// adopt is shown the request to send, after any conditions. If the sender cannot
// send just that, adopt's error denies the call, and must quote nothing of it.
// Send it only if Relay returns nil.
func (g *Gate) Relay(req *http.Request, adopt func(*http.Request) error) error {
	r := &relay{exchange: exchange{transport: &transport{gate: g}}, adopt: adopt}
	if err := r.begin(req, r); err != nil {
		return err
	}
	_, err := r.call.end(&outcome{unknown: true, labels: r.labels})
	return err
}

type relay struct {
	exchange
	adopt func(*http.Request) error
}

func (r *relay) prepare(c *Call) (err error) {
	c.allowConditionsOn("headers", "body")
	if terms := c.decision.Conditions; terms != nil && terms.Timeout > 0 {
		c.tighten(badArgs(errors.New("a rule sets a timeout, which cannot be applied here")))
	}
	// Not c.judged: an approved request has the ids of its first try, and this one keeps its own.
	var changed []byte
	if c.changed && c.decision.Conditions != nil {
		if changed, err = setArguments(c.given, c.decision.Conditions.Set); err != nil {
			return err
		}
	}
	a := &c.acts[0]
	if err := r.in.Build(&r.out, a.step, changed); err != nil {
		c.tighten(badArgs(err))
	}
	if c.refused() {
		return nil
	}
	r.labels = a.plan.MayLabel(a.Action)
	if err := r.estimate(c); err != nil || c.refused() {
		return err
	}
	if err := r.adopt(&r.out.Request); err != nil {
		c.tighten(badArgs(err))
	}
	return nil
}
