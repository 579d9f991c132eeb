package identity

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/store"
)

func TestKeyFiles(t *testing.T) {
	key, path := GenerateKey(), filepath.Join(t.TempDir(), "key")
	require.NoError(t, key.Save(path))
	require.ErrorIs(t, GenerateKey().Save(path), os.ErrExist)
	assert.Equal(t, key.PublicKey(), must(LoadKey(path)).PublicKey())

	assert.Equal(t, path, must(LoadKey(path)).Path())

	edited := append([]byte("\ufeff"), bytes.ReplaceAll(must(os.ReadFile(path)), []byte("\n"), []byte("\r\n"))...)
	require.NoError(t, os.WriteFile(path, edited, 0o600))
	assert.Equal(t, key.PublicKey(), must(LoadKey(path)).PublicKey())
	if runtime.GOOS != "windows" {
		require.NoError(t, os.Chmod(path, 0o640))
		_, err := LoadKey(path)
		require.ErrorContains(t, err, "chmod 600")
	}
	require.NoError(t, os.WriteFile(path, []byte(key.String()), 0o600))
	_, err := LoadKey(path)
	require.ErrorContains(t, err, "PKCS #8")

	var public PublicKey
	require.NoError(t, json.Unmarshal(must(json.Marshal(key.PublicKey())), &public))
	assert.Equal(t, key.PublicKey(), public)
	require.Error(t, public.UnmarshalText([]byte("ed25519:short")))
}

func TestPrivateKeysAreNeverPrintedOrStored(t *testing.T) {
	f := newFleet(t)
	f.chain(3)
	key := f.here.derive(forAuthorityKey, 0, "")
	seed := key.secret().Seed()
	seen := fmt.Sprintf("%v %+v %#v %x %d %s", key, *key, *key, key, []any{*key}, must(json.Marshal(key))) //nolint:staticcheck // that nothing is marshalled is the point
	require.NoError(t, f.store.View(ctx, func(r store.Reader) error {
		return r.Scan("", func(_ string, value []byte) error { seen += string(value); return nil })
	}))
	for _, spelling := range []string{string(seed), hex.EncodeToString(seed), base64url.EncodeToString(seed), fmt.Sprintf("%d", seed)[1:40]} {
		assert.NotContains(t, seen, spelling)
	}
}
