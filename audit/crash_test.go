package audit_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
)

// A placed is what a receipt said.
type placed struct {
	ID    audit.ID
	Index int64
}

// holds checks that the log verifies, and has each entry where its receipt says.
func holds(t *testing.T, s audit.Storage, receipts []placed) {
	t.Helper()
	r, all := verify(t, s), entries(t, s, audit.Query{Unmasked: true})
	require.Len(t, all, int(r.Size+r.Pending))
	for _, receipt := range receipts {
		require.Less(t, receipt.Index, int64(len(all)))
		require.Equal(t, receipt.ID, all[receipt.Index].ID)
	}
}

// work makes every kind of write, until one fails.
func work(t *testing.T, s audit.Storage) (receipts []placed, err error) {
	l, err := audit.Open(t.Context(), s, audit.Options{Secret: secret})
	if err != nil {
		return nil, err
	}
	keep := func(size int) error {
		r, err := l.Decide(decision("a"), &audit.Content{Args: make([]byte, size)})
		if err == nil {
			receipts = append(receipts, placed{r.ID, r.Index()})
		}
		return err
	}
	for _, step := range []func() error{
		func() error { return keep(10) },
		func() error { return l.Flush(t.Context()) },
		func() (err error) {
			for i := 0; i < 260 && err == nil; i++ {
				err = l.Outcome(&audit.Outcome{}, nil)
			}
			return err
		},
		func() error { return keep(20000) },
		func() error { _, err := l.Rotate(t.Context(), nil, 0); return err },
		func() error { _, err := l.Prune(t.Context(), audit.PruneOptions{Session: "a"}); return err },
		func() error { return keep(10) },
	} {
		if err := step(); err != nil {
			assert.ErrorIs(t, l.Err(), errFault)
			assert.ErrorIs(t, keep(1), errFault, "no append after a failed write")
			assert.ErrorIs(t, l.Outcome(&audit.Outcome{}, nil), errFault)
			break
		}
	}
	return receipts, l.Close()
}

func TestEveryWriteCanFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, lands := range []bool{false, true} {
			for n := int64(1); ; n++ {
				s := audit.Memory()
				f := &faulty{Storage: s, lands: lands}
				f.left.Store(n)
				receipts, err := work(t, f)
				if f.left.Load() > 0 {
					require.NoError(t, err)
					require.Greater(t, n, int64(40))
					break
				}
				require.ErrorIs(t, err, errFault, "write %d", n)
				if len(receipts) > 0 {
					holds(t, s, receipts)
				}
				more, err := work(t, s)
				require.NoError(t, err, "after write %d", n)
				holds(t, s, append(receipts, more...))
			}
		}
	})
}

type panicky struct{ audit.Storage }

func (p panicky) Append(ctx context.Context, batch []byte, n int, sync bool) (int64, error) {
	if n > 0 {
		panic("out of order")
	}
	return p.Storage.Append(ctx, batch, n, sync)
}

func TestAPanicInTheStorageStopsTheLog(t *testing.T) {
	l := open(t, panicky{audit.Memory()}, audit.Options{})
	_, err := l.Decide(decision("a"), nil)
	assert.ErrorContains(t, err, "out of order")
	assert.ErrorContains(t, l.Close(), "out of order")
}

const firstSegment = "journal/00000000000000000000"

func TestOpenRepairsATornWrite(t *testing.T) {
	dir := t.TempDir()
	strand(t, audit.Dir(dir), 3)
	edit(t, dir, firstSegment, func(b []byte) []byte { return b[:bytes.LastIndex(b, []byte("SGJ1"))+100] })
	assert.EqualValues(t, 2, verify(t, audit.Dir(dir)).Pending)
	fill(t, audit.Dir(dir), "b", 1)
	assert.EqualValues(t, 3, verify(t, audit.Dir(dir)).Kept)
}

func TestDamageToTheJournalIsNoTornWrite(t *testing.T) {
	dir := t.TempDir()
	strand(t, audit.Dir(dir), 3)
	edit(t, dir, firstSegment, func(b []byte) []byte { b[100]++; return b })
	_, err := audit.Verify(t.Context(), audit.Dir(dir), audit.VerifyOptions{})
	assert.ErrorIs(t, err, audit.ErrCorrupt)
	_, err = audit.Open(t.Context(), audit.Dir(dir), audit.Options{Secret: secret})
	assert.ErrorContains(t, err, "missing from the journal: 0 to 0")
}

func TestAForgedBatchIsNeverSigned(t *testing.T) {
	s := audit.Memory()
	strand(t, s, 1)
	require.NoError(t, s.Journal(t.Context(), 0, func(_ int64, batch []byte) error {
		_, err := s.Append(t.Context(), bytes.Replace(batch, []byte("refund"), []byte("search"), 1), 1, true)
		return err
	}))
	_, err := audit.Open(t.Context(), s, audit.Options{Secret: secret})
	assert.ErrorIs(t, err, audit.ErrCorrupt)
}

func TestGoesOnWithoutItsJournal(t *testing.T) {
	dir := t.TempDir()
	fill(t, audit.Dir(dir), "a", 5)
	require.NoError(t, os.RemoveAll(filepath.Join(dir, "journal")))
	assert.EqualValues(t, 5, decide(t, open(t, audit.Dir(dir), audit.Options{}), "a", nil).Index())
}

const writerVariable = "AUDIT_TEST_WRITE_TO"

// TestMain lets the test binary stand in for another process.
func TestMain(m *testing.M) {
	if dir := os.Getenv(writerVariable); dir != "" {
		fmt.Fprintln(os.Stderr, writeUntilKilled(dir))
		os.Exit(1)
	}
	m.Run()
}

func writeUntilKilled(dir string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	l, err := audit.Open(ctx, audit.Dir(dir), audit.Options{Secret: secret})
	if err != nil {
		return err
	}
	for i := range 4 {
		go func() {
			for ctx.Err() == nil {
				if r, err := l.Decide(decision("a"), &audit.Content{Args: make([]byte, 1+i*6000)}); err == nil {
					fmt.Println(r.Index(), r.ID)
				}
			}
		}()
	}
	for err == nil {
		err = l.Flush(ctx)
	}
	return err
}

func TestProcessesKilledUnderLoad(t *testing.T) {
	dir := t.TempDir()
	fill(t, audit.Dir(dir), "a", 0)
	var mu sync.Mutex
	var receipts []placed
	var wg sync.WaitGroup
	for seed := range uint64(2) {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 10 {
				got := killWriter(t, dir, 1+random.IntN(300))
				mu.Lock()
				receipts = append(receipts, got...)
				mu.Unlock()
				_, err := audit.Verify(t.Context(), audit.Dir(dir), audit.VerifyOptions{Secret: secret})
				assert.NoError(t, err, "while the other process writes")
			}
		})
	}
	wg.Wait()
	holds(t, audit.Dir(dir), receipts)
	fill(t, audit.Dir(dir), "a", 0)
	assert.Zero(t, verify(t, audit.Dir(dir)).Pending)
	holds(t, audit.Dir(dir), receipts)
}

func killWriter(t *testing.T, dir string, after int) (receipts []placed) {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), writerVariable+"="+dir), os.Stderr
	out, err := cmd.StdoutPipe()
	if !assert.NoError(t, err) || !assert.NoError(t, cmd.Start()) {
		return nil
	}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		var r placed
		var id []byte
		_, err := fmt.Sscan(lines.Text(), &r.Index, &id)
		assert.NoError(t, err)
		assert.NoError(t, r.ID.UnmarshalText(id))
		if receipts = append(receipts, r); len(receipts) == after {
			assert.NoError(t, cmd.Process.Kill())
		}
	}
	assert.Error(t, cmd.Wait())
	assert.GreaterOrEqual(t, len(receipts), after)
	return receipts
}
