package server

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyLoopbackIsBindableWithoutTLS(t *testing.T) {
	for address, loopback := range map[string]bool{
		DefaultAddress: true, DefaultOpenShellAddress: true, "LocalHost:1": true, "127.8.0.1:0": true, "[::1]:1": true,
		"0.0.0.0:1": false, "[::]:1": false, "10.0.0.1:1": false, "192.0.2.1:1": false, "[::ffff:0.0.0.0]:1": false, "[fe80::1%eth0]:1": false,
	} {
		_, err := bindable(address, false)
		assert.Equal(t, loopback, err == nil, address)
		_, err = bindable(address, true)
		require.NoError(t, err)
	}
	for _, address := range []string{":7420", "7420", "127.0.0.1", "localhost.example:1", "0:1"} {
		_, err := bindable(address, true)
		assert.ErrorContains(t, err, "no IP address and port", address)
	}
}
