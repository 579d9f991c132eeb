package jwks

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestKeysComeByHTTPSOrFromLoopback(t *testing.T) {
	for source, want := range map[string]bool{
		"https://keys.example/certs": true, "http://127.0.0.1:1/": true, "http://localhost/": true, "http://[::1]/": true,
		"http://keys.example/": false, "http://10.0.0.1/": false, "http://localhost@keys.example/": false, "ftp://localhost/": false,
	} {
		assert.Equal(t, want, protected(source) == nil, source)
	}
}
