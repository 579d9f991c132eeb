//go:build unix

package faulttest

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var kills = flag.Int("kills", 20, "how many processes to kill, in tens")

const folderSetting = "STILEGATE_TEST_FOLDER"

// child returns a process that runs t's own test, in which childsDesk is the desk in dir.
func child(t *testing.T, dir string, seed uint64, sightings *os.File) *exec.Cmd {
	test, _, _ := strings.Cut(t.Name(), "/")
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+test+"$", fmt.Sprint("-seed=", seed))
	cmd.Env = append(os.Environ(), folderSetting+"="+dir)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = os.Stderr, os.Stderr, []*os.File{sightings}
	return cmd
}

// childsDesk returns nil in the parent.
func childsDesk(t *testing.T) *desk {
	dir := os.Getenv(folderSetting)
	if dir == "" {
		return nil
	}
	d := deskIn(t, dir)
	d.parent = json.NewEncoder(os.NewFile(3, "sightings"))
	return d
}

// workUntilKilled opens and closes its gate all the time, so that kills land there too.
func (d *desk) workUntilKilled() {
	for life := uint64(0); !d.t.Failed(); life++ {
		require.NoError(d.t, d.open())
		var callers sync.WaitGroup
		for caller := range uint64(4) {
			callers.Go(func() {
				random := rand.New(rand.NewPCG(*seed, life*4+caller))
				assert.NoError(d.t, d.converse(random))
				assert.NoError(d.t, d.gate.Log().Flush(d.t.Context()))
				assert.NoError(d.t, d.converse(random))
			})
		}
		callers.Wait()
		require.NoError(d.t, d.gate.Close())
	}
}

func TestKillsUnderLoad(t *testing.T) {
	if d := childsDesk(t); d != nil {
		d.workUntilKilled()
		return
	}
	for folder := range uint64(*kills / 10) {
		t.Run(fmt.Sprint("folder ", folder), func(t *testing.T) {
			t.Parallel() // much of the time goes in waiting for the leases of the dead
			killTen(t, rand.New(rand.NewPCG(*seed, folder)))
		})
	}
}

// killTen has one or two processes at a time work in a new folder, and checks it after each kill.
func killTen(t *testing.T, random *rand.Rand) {
	d := deskIn(t, t.TempDir())
	dir := d.config.Dir
	in, out, err := os.Pipe() // one for all, which keeps their sightings in order
	require.NoError(t, err)
	defer in.Close()
	defer out.Close()
	sightings := json.NewDecoder(in)
	await := func(process, n int) {
		for range n {
			require.NoError(t, in.SetReadDeadline(time.Now().Add(time.Minute)))
			for seen := false; !seen; {
				var s sighting
				require.NoError(t, sightings.Decode(&s), "process %d is stuck", process)
				d.see(s)
				seen = s.Process == process
			}
		}
	}

	var alive []*exec.Cmd
	startUp := 50 * time.Millisecond // until it has been measured
	for left := 10; left > 0; left-- {
		began, fresh := time.Now(), false
		for want := min(left, 1+random.IntN(2)); len(alive) < want; fresh = true {
			alive = append(alive, child(t, dir, random.Uint64(), out))
			require.NoError(t, alive[len(alive)-1].Start())
		}
		i := random.IntN(len(alive))
		victim, delay := alive[i], startUp
		if random.IntN(5) > 0 { // or else while it makes or repairs the state
			if await(victim.Process.Pid, 1); fresh && i == len(alive)-1 {
				startUp = time.Since(began)
			}
			await(victim.Process.Pid, random.IntN(250))
			delay = 5 * time.Millisecond
		}
		time.Sleep(time.Duration(random.Float64() * float64(delay)))
		require.NoError(t, victim.Process.Kill())
		require.EqualError(t, victim.Wait(), "signal: killed")
		alive = slices.Delete(alive, i, i+1)
		go func() { _, _ = out.WriteString("{}") }() // marks the end of what it has said
		await(0, 1)

		if d.config.Dir = dir; len(alive) == 0 { // check a copy, and leave the repairs to the next child
			d.config.Dir = t.TempDir()
			require.NoError(t, os.CopyFS(d.config.Dir, os.DirFS(dir)))
		}
		d.audit()
		clear(d.shown)
	}
	t.Log("ran:", d.ran())
	assert.Len(t, d.ran(), 8, "each tool has run")
}
