package enforce

import (
	"errors"
	"net/http"

	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/enforce/internal/judge"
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

func (r *relay) prepare(c *call) (err error) {
	c.AllowConditionsOn("headers", "body")
	if terms := c.Decision.Conditions; terms != nil && terms.Timeout > 0 {
		c.Tighten(guard.BadArgs(errors.New("a rule sets a timeout, which cannot be applied here")))
	}
	// Not c.Judged: an approved request has the ids of its first try, and this one keeps its own.
	var changed []byte
	if c.Changed && c.Decision.Conditions != nil {
		if changed, err = judge.SetArguments(c.Given, c.Decision.Conditions.Set); err != nil {
			return err
		}
	}
	if err := r.build(c, changed); err != nil || c.Refused() {
		return err
	}
	if err := r.adopt(&r.out.Request); err != nil {
		c.Tighten(guard.BadArgs(err))
	}
	return nil
}
