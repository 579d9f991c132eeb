package audit_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
)

func TestGrowsAcrossTileBoundaries(t *testing.T) {
	s, size := audit.Dir(t.TempDir()), int64(0)
	for _, n := range []int{0, 1, 254, 1, 1, 255, 700, 65536 - 1212, 1} {
		fill(t, s, "a", n)
		size += int64(n)
		report := verify(t, s)
		assert.Equal(t, []int64{size, size, 0}, []int64{report.Size, report.Kept, report.Pending})
	}
}

func TestEntriesComeBackAsWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := audit.Dir(t.TempDir())
		l := open(t, s, audit.Options{})
		content := &audit.Content{
			Args: []byte("{not json\xff"), Changed: args, Facts: facts, Seen: []byte(`1`), Calls: []byte(`2`),
			Data: bytes.Repeat([]byte("7"), 1<<20), ArgsHash: l.Digest(args),
		}
		r := decide(t, l, "a", content)
		outcome := &audit.Outcome{Time: noon, Decision: r.ID, Status: audit.NoEffect, Size: 3, Hash: l.Digest(facts), Labels: []string{"x"}}
		require.NoError(t, l.Outcome(outcome, &audit.Content{Seen: facts}))
		event := &audit.Event{Kind: "grant", Time: noon, Session: "a", Body: json.RawMessage(`{"depth":2}`)}
		granted, err := l.Event(event, nil)
		require.NoError(t, err)
		assert.Equal(t, []int64{0, 2}, []int64{r.Index(), granted.Index()})

		for range 2 { // from the journal, then from tiles
			got := entries(t, s, audit.Query{Secret: secret, Unmasked: true})
			require.Len(t, got, 3)
			assert.Equal(t, decision("a"), got[0].Decision)
			assert.True(t, assert.ObjectsAreEqual(content, got[0].Content))
			assert.Equal(t, outcome, got[1].Outcome)
			assert.Equal(t, &audit.Content{Seen: facts}, got[1].Content)
			assert.Equal(t, event, got[2].Event)
			assert.Equal(t, []audit.ID{r.ID, r.ID, granted.ID}, []audit.ID{got[0].ID, got[1].ID, got[2].ID})
			require.NoError(t, l.Close())
		}
		_, err = l.Decide(decision("a"), nil)
		assert.ErrorContains(t, err, "the log is closed")
		_, err = json.Marshal(entries(t, s, audit.Query{Secret: secret}))
		assert.NoError(t, err, "content that is not JSON can be shown")
	})
}

func TestFolderIsPrivateAndTheLogPure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "state")
		fill(t, audit.Dir(dir), "a", 300)
		var public []string
		for name, data := range files(t, dir) {
			assert.NotContains(t, string(data), "A-10023", name)
			if rest, ok := strings.CutPrefix(name, "log/"); ok {
				public = append(public, rest)
			}
		}
		assert.ElementsMatch(t, []string{"checkpoint", "tile/0/000", "tile/0/001.p/44", "tile/1/000.p/1", "tile/entries/000", "tile/entries/001.p/44"}, public)
		require.NoError(t, filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
			assert.True(t, runtime.GOOS == "windows" || info.Mode().Perm()&0o077 == 0, name)
			return err
		}))
	})
}

func TestSecrets(t *testing.T) {
	s, other := audit.Memory(), bytes.Repeat([]byte{8}, 32)
	l := open(t, s, audit.Options{})
	_, err := audit.Open(t.Context(), s, audit.Options{Secret: other})
	assert.ErrorContains(t, err, "another secret")
	_, err = audit.Verify(t.Context(), s, audit.VerifyOptions{Secret: other})
	assert.ErrorContains(t, err, "another secret")
	_, err = audit.Open(t.Context(), s, audit.Options{Secret: secret[:31]})
	assert.ErrorContains(t, err, "32 or more")

	stranger, err := audit.Open(t.Context(), audit.Memory(), audit.Options{Secret: other})
	require.NoError(t, err)
	defer stranger.Close()
	assert.Equal(t, l.Digest(args), open(t, s, audit.Options{}).Digest(args))
	assert.NotEqual(t, l.Digest(args), l.Digest(facts))
	assert.NotEqual(t, l.Digest(args), stranger.Digest(args))
}

func TestReadersWriteNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "none")
	_, err := audit.Verify(t.Context(), audit.Dir(dir), audit.VerifyOptions{})
	assert.ErrorIs(t, err, audit.ErrNoLog)
	assert.NoDirExists(t, dir)

	strand(t, audit.Dir(dir), 3)
	require.NoError(t, os.Remove(filepath.Join(dir, "log.lock")))
	before := files(t, dir)
	r, err := audit.Verify(t.Context(), audit.Dir(dir), audit.VerifyOptions{})
	require.NoError(t, err)
	assert.Equal(t, []int64{0, 3}, []int64{r.Size, r.Pending})
	assert.True(t, entries(t, audit.Dir(dir), audit.Query{})[2].Pending)
	key, err := audit.Key(t.Context(), audit.Dir(dir))
	require.NoError(t, err)
	assert.Equal(t, r.Key, key)
	assert.Equal(t, before, files(t, dir))
}

func TestOverLongEntriesAreCutAndKeptWhole(t *testing.T) {
	s := audit.Memory()
	l := open(t, s, audit.Options{Buffered: true})
	long := strings.Repeat("\x01\xffé", 20000)
	d := decision(long)
	d.Tool, d.Reason, d.Task, d.Agent.ID = long, long, long, long
	for range 300 {
		d.Labels, d.Amounts = append(d.Labels, long[:999]), append(d.Amounts, audit.Amount{Budget: long[:999], Unit: long[:999]})
	}
	_, err := l.Decide(d, &audit.Content{Args: args})
	require.NoError(t, err)
	_, err = l.Event(&audit.Event{Kind: "note", Body: long}, nil)
	require.NoError(t, err)
	for n := 65000; n < 65300; n++ { // across the limit
		d := decision("a")
		d.Tool = strings.Repeat("t", n)
		_, err := l.Decide(d, &audit.Content{Args: args})
		require.NoError(t, err)
	}
	require.NoError(t, l.Flush(t.Context()))

	got, longest := entries(t, s, audit.Query{Secret: secret, Unmasked: true}), 0
	for _, e := range got {
		longest = max(longest, len(e.Raw))
		assert.True(t, utf8.Valid(e.Raw))
	}
	assert.Equal(t, 65535, longest)
	var whole struct{ Tool, Body string }
	require.NoError(t, json.Unmarshal(got[0].Content.Whole, &whole))
	require.NoError(t, json.Unmarshal(got[1].Content.Whole, &whole))
	mended := strings.ToValidUTF8(long, "\ufffd")
	assert.True(t, whole.Tool == mended && whole.Body == mended)
	assert.EqualValues(t, args, got[0].Content.Args)
	assert.EqualValues(t, 302, verify(t, s).Kept)

	n, err := l.Prune(t.Context(), audit.PruneOptions{Session: long})
	require.NoError(t, err)
	assert.EqualValues(t, 1, n, "a session whose id was cut can be pruned")
}

func TestRefusedAppendsLeaveTheLogWorking(t *testing.T) {
	s := audit.Memory()
	l, most := open(t, s, audit.Options{}), make([]byte, audit.MaxContent)
	_, err := l.Decide(decision("a"), &audit.Content{Args: most, Facts: []byte("1")})
	assert.ErrorContains(t, err, "over 64 MiB")
	for _, ev := range []audit.Event{{}, {Kind: "log-key"}, {Kind: "note", Body: func() {}}} {
		_, err = l.Event(&ev, nil)
		assert.Error(t, err)
	}
	assert.Zero(t, decide(t, l, "a", &audit.Content{Args: most}).Index())
	require.NoError(t, l.Close())
	assert.EqualValues(t, 1, verify(t, s).Kept)
}

func TestTheLongestEntryIsKeptWhole(t *testing.T) {
	s := audit.Memory()
	l, d := open(t, s, audit.Options{}), decision("a")
	decide(t, l, "a", nil)
	d.Tool += strings.Repeat("t", audit.MaxContent-len(entries(t, s, audit.Query{})[0].Raw)+1)
	_, err := l.Decide(d, nil)
	require.ErrorContains(t, err, "the entry is over 64 MiB")
	d.Tool = d.Tool[1:]
	_, err = l.Decide(d, &audit.Content{Args: args})
	require.NoError(t, err)
	require.NoError(t, l.Close())

	assert.EqualValues(t, 2, verify(t, s).Size, "the refused entry leaves no gap")
	kept := entries(t, s, audit.Query{From: 1, Secret: secret, Unmasked: true})[0].Content
	assert.Equal(t, audit.MaxContent, len(kept.Whole))
	assert.EqualValues(t, args, kept.Args)
}

func TestPublishesWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := audit.Memory()
		l := open(t, s, audit.Options{Buffered: true})
		assert.EqualValues(t, -1, decide(t, l, "a", nil).Index())
		assert.Empty(t, entries(t, s, audit.Query{}))
		time.Sleep(time.Second / 2)
		assert.EqualValues(t, 1, verify(t, s).Size)
		decide(t, l, "a", nil)
		require.NoError(t, l.Sync(t.Context()))
		assert.EqualValues(t, 1, verify(t, s).Pending)
	})
}

func TestAppendsWaitForASlowPublisher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &stalled{Storage: audit.Memory(), resume: make(chan error)}
		l, big := open(t, s, audit.Options{Buffered: true}), &audit.Content{Args: make([]byte, 1<<20)}
		s.on.Store(true)
		var appended atomic.Int64
		go func() {
			for ; appended.Load() < 75; appended.Add(1) {
				decide(t, l, "a", big)
			}
		}()
		synctest.Wait()
		assert.InDelta(t, 66, appended.Load(), 3)
		close(s.resume)
		synctest.Wait()
		assert.EqualValues(t, 75, appended.Load())
	})
}

func TestConcurrentWritersGetTheirOwnIndex(t *testing.T) {
	s := audit.Dir(t.TempDir())
	l := open(t, s, audit.Options{})
	var receipts sync.Map
	var wg sync.WaitGroup
	for i := range 200 {
		wg.Go(func() {
			for range 10 {
				r := decide(t, l, fmt.Sprint(i), nil)
				receipts.Store(r.Index(), r.ID)
				assert.NoError(t, l.Outcome(&audit.Outcome{Decision: r.ID}, nil))
			}
		})
	}
	wg.Wait()
	require.NoError(t, l.Close())
	decisions := entries(t, s, audit.Query{Kind: audit.KindDecision})
	assert.Len(t, decisions, 2000)
	for _, e := range decisions {
		id, _ := receipts.Load(e.Index)
		assert.Equal(t, e.ID, id)
	}
	assert.EqualValues(t, 4000, verify(t, s).Size)
}

func TestBufferedCallsDoNotAllocate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, audit.Memory(), audit.Options{Buffered: true})
		assert.Zero(t, testing.AllocsPerRun(200, func() {
			d := audit.Decision{Tool: "refund", Labels: []string{"a"}, Amounts: []audit.Amount{{Unit: "calls"}}}
			_ = call(l, &d)
		}))
		assert.NoError(t, l.Err())
	})
}
