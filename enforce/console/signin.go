package console

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/store"
)

const (
	// LinkLife is how long a [Link] is good.
	LinkLife = 5 * time.Minute
	// SessionLife is how long a person then stays signed in.
	SessionLife = 12 * time.Hour
)

// Link returns a link that signs one person in, once, at the console whose
// address is base. That may run in any process that shares the gate's state.
// The key must be a listed person's. It may be nil in a policy without people,
// where the link is for the state's owner.
//
// The key lets the console approve, reject and lift freezes in the person's name
// until the session ends. It cannot sign a policy.
func Link(ctx context.Context, gate *enforce.Gate, key *person.Key, base string) (string, error) {
	u, err := url.Parse(base)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return "", fmt.Errorf("the console's address must start with http:// or https://, and %q does not", base)
	}
	if _, err := gate.Inbox().Who(ctx, key); err != nil {
		return "", err
	}
	rosters, err := gate.Inbox().Rosters(ctx)
	if err != nil {
		return "", err
	}
	var p pass
	if key != nil && len(rosters) > 0 {
		_, _ = rand.Read(p.seed[:]) // never fails
		until := time.Now().Add(LinkLife + SessionLife)
		if p.Warrant, err = key.Appoint(p.seed, until, approval.PurposeApprove, approval.PurposeReject, "unfreeze"); err != nil {
			return "", err
		}
	}
	var token string
	err = gate.Store().Update(ctx, func(tx store.Tx) error {
		token, err = linkPass.issue(tx, p, gate.Store().Now(), LinkLife)
		return err
	})
	if err != nil {
		return "", err
	}
	// A fragment reaches no server, so no proxy logs it.
	u = u.JoinPath("/")
	u.Fragment = "signin?link=" + token
	return u.String(), nil
}

// A visit is a request from a person who may oversee the gate.
type visit struct {
	*http.Request
	name string
	key  *person.Key // nil for the state's owner
}

type action func(*visit) (reply, error)

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

// admit holds the request's token against the people who are listed now.
func (c *console) admit(r *http.Request, kind passKind) (*visit, error) {
	ctx, v := r.Context(), &visit{Request: r}
	p, err := kind.find(ctx, c.gate.Store(), bearer(r))
	if err != nil {
		return nil, err
	}
	rosters, err := c.gate.Inbox().Rosters(ctx)
	if err != nil {
		return nil, err
	}
	if p.Warrant != nil {
		if v.key, err = person.Deputy(p.seed, p.Warrant); err != nil {
			return nil, err
		}
	} else if len(rosters) == 0 {
		v.name, err = c.gate.Inbox().Who(ctx, nil)
		return v, err
	}
	// Without rosters any key would count as the owner's, a removed person's too.
	for _, roster := range rosters {
		if v.name, err = roster.Who(v.key); err == nil {
			return v, nil
		}
	}
	return nil, problem{http.StatusUnauthorized, errors.New("the policy no longer lists you")}
}

func (c *console) private(act action) http.Handler {
	return c.answer(func(r *http.Request) (reply, error) {
		v, err := c.admit(r, sessionPass)
		if err != nil {
			return reply{}, err
		}
		return act(v)
	})
}

// greet says whose a link is, and leaves it unused: it takes a press of the
// button to sign in, which a program that previews links does not give.
func (c *console) greet(r *http.Request) (reply, error) {
	v, err := c.admit(r, linkPass)
	if err != nil {
		return reply{}, err
	}
	return reply{"signin", v.name}, nil
}

func (c *console) signIn(r *http.Request) (reply, error) {
	v, err := c.admit(r, linkPass)
	if err != nil {
		return reply{}, err
	}
	var p pass
	var token string
	err = c.gate.Store().Update(r.Context(), func(tx store.Tx) error {
		if p, err = linkPass.load(tx, bearer(r), c.gate.Store().Now()); err != nil {
			return err
		}
		token, err = sessionPass.issue(tx, p, c.gate.Store().Now(), SessionLife)
		return errors.Join(err, tx.Delete(linkPass.key(bearer(r))))
	})
	if err != nil {
		return reply{}, err
	}
	// Nobody has the token until this is logged.
	_, err = c.gate.Log().Event(&audit.Event{Kind: "sign-in", Time: c.gate.Store().Now(), Body: struct {
		By      string          `json:"by"`
		Warrant *person.Warrant `json:"warrant,omitempty"`
	}{v.name, p.Warrant}}, nil)
	return reply{"done", done{Token: token, Next: "#inbox"}}, err
}

func (c *console) signOut(v *visit) (reply, error) {
	err := c.gate.Store().Update(v.Context(), func(tx store.Tx) error { return tx.Delete(sessionPass.key(bearer(v.Request))) })
	return reply{"done", done{}}, err
}
