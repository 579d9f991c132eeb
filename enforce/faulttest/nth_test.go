package faulttest

import (
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var tries = flag.Int("faults", 2, "how many faults of each kind to try on a real folder or database")

var faults = map[string]fault{
	"log error":          {log: true},
	"log landed":         {log: true, lands: true},
	"store error":        {store: true},
	"store landed":       {store: true, lands: true},
	"store lost":         {store: true, lasts: true},
	"crash before write": {log: true, store: true, lasts: true},
	"crash after write":  {log: true, store: true, lasts: true, lands: true},
}

func TestAShiftWithoutFaults(t *testing.T) {
	d := deskIn(t, t.TempDir())
	require.NoError(t, d.work(nil))
	var ran []string
	for _, a := range d.acts {
		ran = append(ran, a.Tool)
	}
	assert.Equal(t, []string{
		"get_order", "refund", "refund", "refund", "search", "search", "read_customer",
		"search", "read_notes", "refund", "read_mail", "wire", "search",
	}, ran)
	assert.Len(t, d.shown, 9)
	d.recovers()
}

// settles is for between the steps of a shift under synctest. It has what the gate
// writes behind written there, in the same order on each run.
func settles() func() {
	random := rand.New(rand.NewPCG(*seed, 0))
	return func() {
		if synctest.Wait(); random.IntN(8) == 0 {
			time.Sleep(1100 * time.Millisecond)
		}
	}
}

// breaks works one shift under b, and checks what it leaves. It runs under
// synctest, where a goroutine that outlives the gate fails the test.
func (d *desk) breaks(b *breaker) {
	d.breaker = b
	seen := d.work(settles())
	defer func() {
		if d.t.Failed() {
			d.t.Logf("operation %d failed, %s; the host saw: %v", b.nth, b.hit, seen)
		}
	}()
	if b.log {
		d.logFailed = b.when
	} else if !b.lasts { // only a failed log stops the gate for good
		require.NotEmpty(d.t, d.acts)
		assert.Equal(d.t, call{Amount: 2}, d.acts[len(d.acts)-1].call, "the shift's last call runs")
	}
	d.recovers()
}

func TestEveryOperationFails(t *testing.T) {
	for name, f := range faults {
		for _, buffered := range []bool{false, true} {
			if buffered && !f.log {
				continue // it changes only how the log is written
			}
			t.Run(fmt.Sprint(name, " buffered=", buffered), func(t *testing.T) {
				t.Parallel()
				n := 0
				for more := true; more; {
					n++
					synctest.Test(t, func(t *testing.T) {
						d, b := deskInMemory(t), &breaker{fault: f, nth: n}
						d.config.Buffered = buffered
						d.breaks(b)
						more = b.hit != ""
					})
				}
				t.Logf("%d operations", n-1)
				assert.Greater(t, n, 20)
			})
		}
	}
}

// sample runs try as parallel subtests, for as many of 1 to all as -faults asks for.
func sample(t *testing.T, name string, all int, try func(t *testing.T, n int)) {
	t.Logf("%s: %d operations", name, all)
	require.Greater(t, all, 20)
	order := rand.New(rand.NewPCG(*seed, uint64(crc32.ChecksumIEEE([]byte(name))))).Perm(all)
	for _, n := range order[:min(*tries, all)] {
		t.Run(fmt.Sprint(name, " ", n+1), func(t *testing.T) {
			t.Parallel()
			try(t, n+1)
		})
	}
}
