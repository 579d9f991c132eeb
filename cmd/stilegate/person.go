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
	"github.com/stilegate/stilegate/enforce/approval"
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
		key, err := o.listedKey(cmd, gate)
		if err != nil {
			return err
		}
		if err = use(gate, key); errors.Is(err, approval.ErrNeedsKey) && o.key == "" {
			err = fmt.Errorf("%w: name yours with --key, or add it to ssh-agent", err)
		}
		return err
	})
}

// listedKey is personKey for the people of the state's policies.
func (o *options) listedKey(cmd *cobra.Command, gate *enforce.Gate) (*person.Key, error) {
	listed, err := gate.Inbox().Keys(cmd.Context())
	if err != nil {
		return nil, err
	}
	return o.personKey(listed)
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
