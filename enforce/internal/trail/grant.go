package trail

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"errors"
	"time"

	"github.com/stilegate/stilegate/enforce/internal/edition"
	"github.com/stilegate/stilegate/enforce/internal/facts"
	"github.com/stilegate/stilegate/enforce/internal/state"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/verdict"
)

// A Grant is the body of a log entry about a grant.
type Grant struct {
	Grant   string                    `json:"grant"`
	Parent  string                    `json:"parent,omitempty"`
	To      verdict.Agent             `json:"to,omitzero"`
	Task    string                    `json:"task,omitempty"`
	Key     identity.PublicKey        `json:"key,omitzero"`
	Policy  string                    `json:"policy,omitempty"`
	Scope   *verdict.Scope            `json:"scope,omitempty"`
	Shares  map[string]verdict.Amount `json:"shares,omitempty"`
	Labels  []string                  `json:"labels,omitempty"`
	Until   time.Time                 `json:"until,omitzero"`
	Expires time.Time                 `json:"expires,omitzero"`
	From    string                    `json:"from,omitempty"` // the sender's grant
	Asked   edition.Limits            `json:"asked,omitzero"`
	Basis   *Basis                    `json:"basis,omitempty"`
}

// GrantOf describes a link, with its paths spelled from the root.
func GrantOf(l *identity.Link, root string) Grant {
	body := Grant{Grant: l.ID, Key: l.Key, Shares: l.Shares, Until: l.Until}
	if l.Scope != nil {
		body.Scope = new(l.Scope.Scope().Relative(root))
	}
	return body
}

// A Basis is what a replay must know of the gate and the policy behind a
// decision. The first grant that a process logs under a policy holds it.
type Basis struct {
	Place   `json:"-"`
	Sealed  []byte             `json:"place"`
	Live    []string           `json:"live,omitempty"` // the names of live facts
	Tools   map[string]standIn `json:"tools,omitempty"`
	Defined map[string]string  `json:"defined"`
}

// A Place is where on its machine a gate stands, which is not for an assessor.
// It is encrypted within its entry: beside it, a prune would take it from the
// later calls of the same process.
type Place struct {
	Root string        `json:"root"`
	Own  edition.Files `json:"own,omitempty"`
}

// A standIn says how a tool is judged as a built-in one.
type standIn struct {
	As   string            `json:"as"`
	From map[string]string `json:"from,omitempty"`
}

func placeCipher(secret state.Secret) cipher.AEAD {
	key := secret.Key("place")
	block, _ := aes.NewCipher(key[:])              // the key has a right size
	aead, _ := cipher.NewGCMWithRandomNonce(block) // and this is AES
	return aead
}

// BasisOf describes an edition, and seals its place.
func BasisOf(e *edition.Edition, live []*facts.Live, secret state.Secret) *Basis {
	text, _ := json.Marshal(Place{e.Root(), e.Own}) // strings always have a JSON form
	b := &Basis{Sealed: placeCipher(secret).Seal(nil, nil, text, nil), Tools: map[string]standIn{}, Defined: e.Policy.Written().Definitions()}
	for _, f := range live {
		b.Live = append(b.Live, f.Name)
	}
	for _, tool := range e.Policy.ToolNames() {
		if as, from := e.Policy.Tool(tool).As(); as != "" {
			b.Tools[tool] = standIn{as, from}
		}
	}
	return b
}

// Unseal sets the place of a basis that was read from the log.
func (b *Basis) Unseal(secret state.Secret) error {
	text, err := placeCipher(secret).Open(nil, nil, b.Sealed, nil)
	if err != nil {
		return errors.New("the gate's folders in it were not written with this secret")
	}
	return json.Unmarshal(text, &b.Place)
}
