package audittest_test

import (
	"testing"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/audit/audittest"
)

func TestDir(t *testing.T) {
	audittest.TestStorage(t, func(t *testing.T) func() audit.Storage {
		dir := t.TempDir()
		return func() audit.Storage { return audit.Dir(dir) }
	})
}

func TestMemory(t *testing.T) {
	audittest.TestStorage(t, func(*testing.T) func() audit.Storage {
		s := audit.Memory()
		return func() audit.Storage { return s }
	})
}
