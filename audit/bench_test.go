package audit_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
)

// call appends what the gate does for one call.
func call(l *audit.Log, d *audit.Decision) error {
	r, err := l.Decide(d, &audit.Content{Args: args, Facts: facts})
	if err != nil {
		return err
	}
	return l.Outcome(&audit.Outcome{Time: d.Time, Decision: r.ID, Status: audit.OK, Size: int64(len(facts)), Hash: l.Digest(facts)}, nil)
}

// BenchmarkBuffered includes all background work, up to the last checkpoint.
func BenchmarkBuffered(b *testing.B) {
	l, d := open(b, audit.Dir(b.TempDir()), audit.Options{Buffered: true}), decision("chat-42")
	b.ReportAllocs()
	b.ResetTimer()
	for range b.N {
		if err := call(l, d); err != nil {
			b.Fatal(err)
		}
	}
	require.NoError(b, l.Close())
	b.StopTimer()
}

// BenchmarkCaller is the caller's share alone: it never outruns the disk.
func BenchmarkCaller(b *testing.B) {
	l, d := open(b, audit.Dir(b.TempDir()), audit.Options{Buffered: true}), decision("chat-42")
	b.ReportAllocs()
	for i := 1; b.Loop(); i++ {
		if err := call(l, d); err != nil {
			b.Fatal(err)
		}
		if i%4000 == 0 {
			b.StopTimer()
			require.NoError(b, l.Flush(b.Context()))
			b.StartTimer()
		}
	}
}

func BenchmarkDurable(b *testing.B) {
	b.Run("bare write and fsync", func(b *testing.B) {
		f, err := os.Create(filepath.Join(b.TempDir(), "bare"))
		require.NoError(b, err)
		defer f.Close()
		for data := make([]byte, 400); b.Loop(); {
			_, err := f.Write(data)
			require.NoError(b, err)
			require.NoError(b, f.Sync())
		}
	})
	for _, writers := range []int{1, 64, 1024} {
		b.Run(fmt.Sprint(writers, " writers"), func(b *testing.B) {
			l, d := open(b, audit.Dir(b.TempDir()), audit.Options{}), decision("chat-42")
			var started atomic.Int64
			var wg sync.WaitGroup
			b.ResetTimer()
			for range writers {
				wg.Go(func() {
					for started.Add(1) <= int64(b.N) {
						if _, err := l.Decide(d, &audit.Content{Args: args, Facts: facts}); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			wg.Wait()
			require.NoError(b, l.Close())
			b.StopTimer()
		})
	}
}

// BenchmarkRead sets the readers beside their yardsticks, on one log.
func BenchmarkRead(b *testing.B) {
	dir := b.TempDir()
	s := audit.Dir(dir)
	l, d := open(b, s, audit.Options{Buffered: true}), decision("chat-42")
	for range 50000 {
		require.NoError(b, call(l, d))
	}
	require.NoError(b, l.Close())
	tree, all := files(b, filepath.Join(dir, "log")), entries(b, s, audit.Query{Unmasked: true})
	each := func(name string, fn func(b *testing.B)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				fn(b)
			}
		})
	}
	each("SHA-256 in memory", func(*testing.B) {
		for _, data := range tree {
			sha256.Sum256(data)
		}
	})
	each("Verify", func(b *testing.B) {
		_, err := audit.Verify(b.Context(), s, audit.VerifyOptions{})
		require.NoError(b, err)
	})
	each("Verify with content", func(b *testing.B) { verify(b, s) })
	each("JSON to maps", func(b *testing.B) {
		for _, e := range all {
			if err := json.Unmarshal(e.Raw, new(map[string]any)); err != nil {
				b.Fatal(err)
			}
		}
	})
	for name, q := range map[string]audit.Query{"Read": {Unmasked: true}, "Read masked content": {Secret: secret}} {
		each(name, func(b *testing.B) {
			for _, err := range audit.Read(b.Context(), s, q) {
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
