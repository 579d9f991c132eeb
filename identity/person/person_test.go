package person_test

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/stilegate/stilegate/identity/person"
)

func newKey() (*person.Key, ed25519.PrivateKey) {
	_, private, _ := ed25519.GenerateKey(nil)
	signer, _ := ssh.NewSignerFromKey(private)
	key, _ := person.NewKey(signer)
	return key, private
}

func Example() {
	key, _ := newKey() // or person.Load, or person.FromAgent
	signature, _ := key.Sign("approval", []byte("pay invoice 7"))
	fmt.Println(signature.By(key.Public()+" a comment", "approval", []byte("pay invoice 7")))
	fmt.Println(signature.By(key.Public(), "approval", []byte("pay invoice 8")))
	fmt.Println(signature.By(key.Public(), "unfreeze", []byte("pay invoice 7")))
	// Output:
	// true
	// false
	// false
}

func TestASignatureNamesOnePerson(t *testing.T) {
	key, _ := newKey()
	other, _ := newKey()
	s, err := key.Sign("approval", nil)
	require.NoError(t, err)
	assert.False(t, s.By(other.Public(), "approval", nil))
	assert.False(t, s.By("ssh-ed25519 AAAA…", "approval", nil))
	s.Key = other.Public()
	assert.False(t, s.By(other.Public(), "approval", nil))
	assert.Regexp(t, `^SHA256:\S+ SHA256:\S+$`, fmt.Sprintf("%+v %#v", *key, key))
}

func TestADeputySignsWithinItsWarrant(t *testing.T) {
	key, _ := newKey()
	seed := [32]byte{1}
	deputyUntil := func(until time.Time) (*person.Key, *person.Warrant) {
		w, err := key.Appoint(seed, until, "approval")
		require.NoError(t, err)
		deputy, err := person.Deputy(seed, w)
		require.NoError(t, err)
		return deputy, w
	}
	deputy, w := deputyUntil(time.Now().Add(time.Hour))
	s, err := deputy.Sign("approval", nil)
	require.NoError(t, err)
	assert.True(t, s.By(key.Public(), "approval", nil))
	_, err = deputy.Sign("promotion", nil)
	assert.ErrorContains(t, err, "does not cover")
	_, err = deputy.Appoint(seed, time.Now())
	assert.Error(t, err)
	_, err = person.Deputy([32]byte{2}, w)
	assert.Error(t, err)
	w.Until = w.Until.Add(time.Hour)
	assert.False(t, s.By(key.Public(), "approval", nil))

	late, _ := deputyUntil(time.Now().Add(-time.Second))
	_, err = late.Sign("approval", nil)
	assert.ErrorContains(t, err, "expired")
}

func TestKeysComeFromAFileOrAnAgent(t *testing.T) {
	key, private := newKey()
	block, err := ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte("open sesame"))
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "id_ed25519")
	require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(block), 0o600))
	require.NoError(t, os.WriteFile(path+".pub", []byte(key.Public()), 0o600))
	loaded, err := person.Load(path, func() ([]byte, error) { return []byte("open sesame"), nil })
	require.NoError(t, err)
	assert.Equal(t, key.Public(), loaded.Public())
	_, err = person.Load(path, nil)
	assert.ErrorContains(t, err, "passphrase")
	_, err = person.Load(path+".pub", nil)
	assert.ErrorContains(t, err, "public key")

	other, otherPrivate := newKey()
	keyring := agent.NewKeyring()
	require.NoError(t, keyring.Add(agent.AddedKey{PrivateKey: otherPrivate}))
	require.NoError(t, keyring.Add(agent.AddedKey{PrivateKey: private}))
	client, server := net.Pipe()
	defer client.Close()
	go func() { _ = agent.ServeAgent(keyring, server) }()
	found, err := person.FromAgent(client, []string{key.Public()})
	require.NoError(t, err)
	s, err := found.Sign("approval", nil)
	require.NoError(t, err)
	assert.True(t, s.By(key.Public(), "approval", nil))
	assert.False(t, s.By(other.Public(), "approval", nil))
}
