package person

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// Load reads a private key file, and calls passphrase if it is encrypted.
func Load(path string, passphrase func() ([]byte, error)) (*Key, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	signer, err := ssh.ParsePrivateKey(text)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked && passphrase != nil {
		var phrase []byte
		if phrase, err = passphrase(); err == nil {
			signer, err = ssh.ParsePrivateKeyWithPassphrase(text, phrase)
		}
	}
	if err != nil && parse(string(text)) != nil {
		err = errors.New("this is a public key: name the private one beside it")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return NewKey(signer)
}

// ErrNoKey says that an ssh-agent holds none of the wanted keys.
var ErrNoKey = errors.New("ssh-agent holds no key of a listed person")

// FromAgent returns the first key in the ssh-agent on conn that is among the
// wanted public keys. The key signs for as long as conn is open.
func FromAgent(conn io.ReadWriter, wanted []string) (*Key, error) {
	signers, err := agent.NewClient(conn).Signers()
	if err != nil {
		return nil, fmt.Errorf("ssh-agent: %w", err)
	}
	for _, signer := range signers {
		key, err := NewKey(signer)
		if err == nil && slices.ContainsFunc(wanted, func(line string) bool { return SameKey(line, key.Public()) }) {
			return key, nil
		}
	}
	return nil, ErrNoKey
}
