package console

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/store"
)

// A passKind is a kind of token, and the prefix of its keys in the store.
type passKind string

const (
	linkPass    passKind = "console/1/link/"
	sessionPass passKind = "console/1/session/"
)

// A pass is what the store holds for a token. The seed of the key that signs for
// the person is split between the two, so neither a copy of the store nor a used
// link yields it.
type pass struct {
	Until   time.Time       `json:"until"`
	Warrant *person.Warrant `json:"warrant,omitempty"` // nil for the state's owner
	Share   []byte          `json:"share"`

	seed [32]byte
}

func (k passKind) key(token string) string {
	return fmt.Sprintf("%s%x", k, sha256.Sum256([]byte("name "+token)))
}

// blend turns a seed into a token's share of it, and back.
func blend(token string, part []byte) []byte {
	pad := sha256.Sum256([]byte("share " + token))
	subtle.XORBytes(pad[:], pad[:], part)
	return pad[:]
}

// issue stores a pass under a new token.
func (k passKind) issue(tx store.Tx, p pass, now time.Time, life time.Duration) (token string, err error) {
	token = rand.Text() + rand.Text()
	p.Until, p.Share = now.Add(life).UTC(), blend(token, p.seed[:])
	value, err := json.Marshal(p)
	if err != nil {
		return "", err
	}
	return token, tx.Put(k.key(token), value, life)
}

var errNoPass = map[passKind]error{
	linkPass:    problem{http.StatusUnauthorized, errors.New("this link has been used or has expired")},
	sessionPass: problem{http.StatusUnauthorized, errors.New("you are not signed in")},
}

func (k passKind) load(r store.Reader, token string, now time.Time) (p pass, err error) {
	value, err := r.Get(k.key(token))
	if err == nil && value != nil {
		err = json.Unmarshal(value, &p)
	}
	if err == nil && !now.Before(p.Until) {
		err = errNoPass[k]
	}
	p.seed = [32]byte(blend(token, p.Share))
	return p, err
}

func (k passKind) find(ctx context.Context, s store.Store, token string) (p pass, err error) {
	err = s.View(ctx, func(r store.Reader) error {
		p, err = k.load(r, token, s.Now())
		return err
	})
	return p, err
}
