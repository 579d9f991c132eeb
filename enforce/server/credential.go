package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

// A Credential says who the bearer of a secret is. Only the agent's ID and, in
// a policy with roles, its Role are required. Revoking or freezing the agent
// stops it, as does [Revoke].
type Credential struct {
	// ID is set by [Issue]. It names the credential, and is no secret.
	ID    string        `json:"id"`
	Agent verdict.Agent `json:"agent"`
	// Session is by default the agent's id, so a new credential sheds no label.
	Session string `json:"session"`
	Task    string `json:"task,omitempty"`
	// Facts are the session's, as a JSON object.
	Facts json.RawMessage `json:"facts,omitempty"`
	// Expires is by default in 30 days.
	Expires time.Time `json:"expires"`

	// MCP opens the MCP gateway in place of binding decisions. One credential
	// never opens both: its bearer could report calls and results that never
	// were, and the rules at the gateway would believe them.
	MCP bool `json:"mcp,omitempty"`
	// Enforces lists the bearer as an enforcer: it may speak for any agent in
	// these roles, or with "*" in all, and state facts.
	Enforces []string `json:"enforces,omitempty"`
}

const (
	secretPrefix     = "sgc1_"
	credentialPrefix = "server/1/credential/"
	defaultLife      = 30 * 24 * time.Hour
	maxName          = 256
)

// idOf is all that the state holds of a secret.
func idOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:16])
}

// Issue logs and stores a credential, and returns its secret, which is kept nowhere.
func Issue(ctx context.Context, gate *enforce.Gate, c Credential) (secret string, err error) {
	secret = secretPrefix + rand.Text()
	c.ID, c.Session = idOf(secret), cmp.Or(c.Session, c.Agent.ID)
	c.Expires = cmp.Or(c.Expires, gate.Store().Now().Add(defaultLife)).UTC()
	life := c.Expires.Sub(gate.Store().Now())
	switch _, err := c.facts(); {
	case err != nil:
		return "", err
	case c.Agent.ID == "" || max(len(c.Agent.ID), len(c.Agent.Role), len(c.Session), len(c.Task)) > maxName:
		return "", fmt.Errorf("a credential needs an agent, and names of at most %d bytes", maxName)
	case life <= 0:
		return "", errors.New("the credential would already have expired")
	case c.MCP && len(c.Enforces) > 0:
		return "", errors.New("an enforcer's credential cannot open the MCP gateway")
	}
	if revoked, err := gate.Authority().Revoked(ctx); err != nil {
		return "", err
	} else if slices.Contains(revoked, identity.AgentSubject(c.Agent.ID)) {
		return "", fmt.Errorf("agent %q is revoked", c.Agent.ID)
	}
	record, err := json.Marshal(c)
	if err != nil {
		return "", err
	}
	if err := c.log(gate, "credential"); err != nil {
		return "", err
	}
	if err := gate.Store().Update(ctx, func(tx store.Tx) error { return tx.Put(credentialPrefix+c.ID, record, life) }); err != nil {
		return "", err
	}
	return secret, nil
}

// Revoke ends the credential with this id or secret, at once and in every process.
func Revoke(ctx context.Context, gate *enforce.Gate, id string) error {
	if id = strings.TrimSpace(id); strings.HasPrefix(id, secretPrefix) {
		id = idOf(id)
	}
	var c Credential
	err := gate.Store().Update(ctx, func(tx store.Tx) (err error) {
		if c, err = loadCredential(tx, id); err != nil {
			return err
		}
		return tx.Delete(credentialPrefix + id)
	})
	if err != nil {
		return err
	}
	return c.log(gate, "credential-revocation")
}

// Credentials returns those that are good, by agent and then by expiry.
func Credentials(ctx context.Context, gate *enforce.Gate) ([]Credential, error) {
	all := []Credential{}
	err := gate.Store().View(ctx, func(r store.Reader) error {
		return r.Scan(credentialPrefix, func(_ string, record []byte) error {
			all = append(all, Credential{})
			return json.Unmarshal(record, &all[len(all)-1])
		})
	})
	slices.SortFunc(all, func(a, b Credential) int {
		return cmp.Or(cmp.Compare(a.Agent.ID, b.Agent.ID), a.Expires.Compare(b.Expires))
	})
	return all, err
}

var errNoCredential = errors.New("the credential is unknown, expired or revoked")

func loadCredential(r store.Reader, id string) (c Credential, err error) {
	record, err := r.Get(credentialPrefix + id)
	if err != nil || record == nil {
		return c, cmp.Or(err, errNoCredential)
	}
	err = json.Unmarshal(record, &c)
	return c, err
}

func (c Credential) log(gate *enforce.Gate, kind string) error {
	c.Facts = nil // the log holds none
	_, err := gate.Log().Event(&audit.Event{Kind: kind, Time: gate.Store().Now(), Agent: c.Agent, Session: c.Session, Task: c.Task, Body: c}, nil)
	return err
}

func (c Credential) facts() (map[string]any, error) {
	_, facts, err := canon.Args(c.Facts)
	if err != nil {
		return nil, fmt.Errorf("the credential's facts are no JSON object: %w", err)
	}
	return facts, nil
}
