package sqlite

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/store"
)

// BenchmarkOpen is what every command pays: to open, read once, and close.
func BenchmarkOpen(b *testing.B) {
	for name, files := range map[string]int{"new": 1 << 30, "existing": 1} {
		b.Run(name, func(b *testing.B) {
			dir := b.TempDir()
			for i := 0; b.Loop(); i++ {
				s, err := Open(filepath.Join(dir, fmt.Sprint(i%files)))
				require.NoError(b, err)
				require.NoError(b, s.View(b.Context(), func(r store.Reader) error {
					_, err := r.Get("key")
					return err
				}))
				require.NoError(b, s.Close())
			}
		})
	}
}
