//go:build unix

package mcp_test

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAServersHelpersEndWithIt(t *testing.T) {
	for name, end := range map[string]func(*rig, agent){
		"the gateway closes": func(r *rig, _ agent) { require.NoError(r, r.gateway.Close()) },
		"the server dies":    func(r *rig, a agent) { assert.Contains(r, a.fails("die", `{}`), "may have run") },
	} {
		t.Run(name, func(t *testing.T) {
			server, pipe := process(current), filepath.Join(t.TempDir(), "pipe")
			server.Env["PIPE"] = pipe
			require.NoError(t, syscall.Mkfifo(pipe, 0o600))
			r := newRig(t, "").front(server)
			a, began := r.connect(current, nil), time.Now()
			require.Equal(t, "<nil>", a.runs("spawn", `{}`))
			held, err := os.Open(pipe)
			require.NoError(t, err)
			defer held.Close()
			end(r, a)
			_, err = io.ReadAll(held) // until nothing has it open
			require.NoError(t, err)
			assert.Less(t, time.Since(began), patient)
		})
	}
}
