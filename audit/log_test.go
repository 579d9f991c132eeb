package audit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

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
