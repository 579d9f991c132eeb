package main

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/identity/person"
)

// personFlags adds the flags of a command by which a person decides something.
func (o *options) personFlags(cmd *cobra.Command) {
	o.stateFlag(cmd)
	cmd.Flags().StringVar(&o.key, "key", "", "your SSH private key `file` (default: ssh-agent, then ~/.ssh/id_ed25519)")
}

// asPerson opens the state, and finds the key of whoever is at the keyboard.
func (o *options) asPerson(cmd *cobra.Command, use func(*enforce.Gate, *person.Key) error) error {
	return o.withState(cmd, func(gate *enforce.Gate) error {
		rosters, err := gate.Inbox().Rosters(cmd.Context())
		if err != nil {
			return err
		}
		var listed []string
		for _, roster := range rosters {
			for _, p := range roster.People {
				listed = append(listed, p.Key)
			}
		}
		key, err := o.personKey(listed)
		if err != nil {
			return err
		}
		return use(gate, key)
	})
}

// personKey returns the key that --key names, or one of those listed that is
// at hand, or nil.
func (o *options) personKey(listed []string) (*person.Key, error) {
	if o.key != "" {
		return person.Load(o.key, askPassphrase)
	}
	if len(listed) == 0 {
		return nil, nil
	}
	// The connection lasts as long as the command, since the key signs through it.
	if conn, err := net.Dial("unix", os.Getenv("SSH_AUTH_SOCK")); err == nil {
		if key, err := person.FromAgent(conn, listed); !errors.Is(err, person.ErrNoKey) {
			return key, err
		}
	}
	home, _ := os.UserHomeDir()
	key, err := person.Load(filepath.Join(home, ".ssh", "id_ed25519"), askPassphrase)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return key, err
}

func askPassphrase() ([]byte, error) {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return nil, errors.New("the key has a passphrase: run this on a terminal, or add the key to ssh-agent")
	}
	fmt.Fprint(os.Stderr, "Passphrase: ")
	defer fmt.Fprintln(os.Stderr)
	return term.ReadPassword(int(os.Stdin.Fd()))
}
