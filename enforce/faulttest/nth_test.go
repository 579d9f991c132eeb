package faulttest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/store/sqlite"
)

var onDisk = flag.Int("disk", 1, "how many faults of each kind to try on a real folder")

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
		ran = append(ran, a.tool)
	}
	assert.Equal(t, []string{
		"get_order", "refund", "refund", "refund", "search", "search", "read_customer",
		"search", "read_notes", "refund", "read_mail", "wire", "search",
	}, ran)
	assert.Len(t, d.shown, 9)
	d.recovers()
}

// breaks works one shift under b, and checks what it leaves. It runs under
// synctest, so that what the gate writes behind is written between the steps,
// and a goroutine that outlives the gate fails the test.
func (d *desk) breaks(b *breaker) {
	d.breaker = b
	random := rand.New(rand.NewPCG(*seed, 0))
	seen := d.work(func() {
		if synctest.Wait(); random.IntN(8) == 0 {
			time.Sleep(1100 * time.Millisecond)
		}
	})
	defer func() {
		if d.t.Failed() {
			d.t.Logf("operation %d failed, %s; the host saw: %v", b.nth, b.hit, seen)
		}
	}()
	if !b.log && !b.lasts { // only a failed log stops the gate for good
		require.NotEmpty(d.t, d.acts)
		assert.Equal(d.t, call{Amount: 2}, d.acts[len(d.acts)-1].call, "the shift's last call runs")
	}
	d.recovers()
}

func TestEveryOperationFails(t *testing.T) {
	for name, f := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := 0
			for more := true; more; {
				n++
				synctest.Test(t, func(t *testing.T) {
					b := &breaker{fault: f, nth: n}
					deskInMemory(t).breaks(b)
					more = b.hit != ""
				})
			}
			t.Logf("%d operations", n-1)
			assert.Greater(t, n, 30)
		})
	}
}

func TestOperationsFailOnARealFolder(t *testing.T) {
	for name, f := range faults {
		all := &breaker{fault: f}
		synctest.Test(t, func(t *testing.T) { deskInMemory(t).breaks(all) })
		order := rand.New(rand.NewPCG(*seed, uint64(len(name)))).Perm(all.count)
		for _, n := range order[:min(*onDisk, len(order))] {
			t.Run(fmt.Sprint(name, " ", n+1), func(t *testing.T) {
				t.Parallel()
				synctest.Test(t, func(t *testing.T) {
					dir := t.TempDir()
					db, err := sqlite.Open(filepath.Join(dir, "state.db"))
					require.NoError(t, err)
					defer db.Close()
					d := deskInMemory(t)
					d.config.Store, d.config.Log = db, audit.Dir(dir)
					d.breaks(&breaker{fault: f, nth: n + 1})
				})
			})
		}
	}
}
