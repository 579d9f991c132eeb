package enforce

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"errors"
)

// A basis is what a replay must know of the gate and the policy behind a
// decision. The first grant that a process logs under a policy holds it.
type basis struct {
	place   `json:"-"`
	Sealed  []byte             `json:"place"`
	Live    []string           `json:"live,omitempty"` // the names of live facts
	Tools   map[string]standIn `json:"tools,omitempty"`
	Defined map[string]string  `json:"defined"`
}

// A place is where on its machine a gate stands, which is not for an assessor.
// It is encrypted within its entry: beside it, a prune would take it from the
// later calls of the same process.
type place struct {
	Root string   `json:"root"`
	Own  ownFiles `json:"own,omitempty"`
}

// A standIn says how a tool is judged as a built-in one.
type standIn struct {
	As   string            `json:"as"`
	From map[string]string `json:"from,omitempty"`
}

func (s secret) placeCipher() cipher.AEAD {
	key := s.key("place")
	block, _ := aes.NewCipher(key[:])              // the key has a right size
	aead, _ := cipher.NewGCMWithRandomNonce(block) // and this is AES
	return aead
}

func (g *Gate) basisOf(e *edition) *basis {
	text, _ := json.Marshal(place{g.root, e.own}) // strings always have a JSON form
	b := &basis{Sealed: g.places.Seal(nil, nil, text, nil), Tools: map[string]standIn{}, Defined: e.policy.Definitions()}
	for _, f := range g.live {
		b.Live = append(b.Live, f.Name)
	}
	for _, tool := range e.policy.ToolNames() {
		if as, from := e.policy.Tool(tool).As(); as != "" {
			b.Tools[tool] = standIn{as, from}
		}
	}
	return b
}

func (b *basis) unseal(places cipher.AEAD) error {
	text, err := places.Open(nil, nil, b.Sealed, nil)
	if err != nil {
		return errors.New("the gate's folders in it were not written with this secret")
	}
	return json.Unmarshal(text, &b.place)
}
