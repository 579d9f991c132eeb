package main

import (
	"context"
	"crypto/ed25519"
	"fmt"

	"golang.org/x/crypto/ssh"

	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/registry"
)

// A member stands for a person, who in real life keeps their own SSH key and
// uses "stilegate policy".
type member struct {
	name string
	line int // of defence
	key  *person.Key
}

// A team is the author, and then one signer for each line of defence.
type team []member

func newTeam() (team, error) {
	t := team{{name: "controls-engineer", line: 1}, {name: "plant-manager", line: 1}, {name: "safety-officer", line: 2}, {name: "auditor", line: 3}}
	for i := range t {
		_, private, _ := ed25519.GenerateKey(nil)
		signer, err := ssh.NewSignerFromKey(private)
		if err == nil {
			t[i].key, err = person.NewKey(signer)
		}
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t team) author() *person.Key { return t[0].key }

// compile returns a policy that lists the team as its people.
func (t team) compile(src string) (*policy.Policy, error) {
	src += "\npeople:\n"
	for _, m := range t {
		src += fmt.Sprintf("  - {name: %s, line: %d, key: %s}\n", m.name, m.line, m.key.Public())
	}
	return policy.Compile([]byte(src))
}

// approve has each signer sign a version, and promotes it.
func (t team) approve(ctx context.Context, versions *registry.Registry, v *registry.Version) error {
	for _, m := range t[1:] {
		if _, err := versions.Sign(ctx, v.Number, m.key); err != nil {
			return err
		}
		fmt.Printf("  signed by %s (line %d)\n", m.name, m.line)
	}
	v, err := versions.Promote(ctx, v.Number)
	if err == nil {
		fmt.Printf("version %d is %s\n", v.Number, v.Stage)
	}
	return err
}
