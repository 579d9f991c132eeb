package audittest_test

import (
	"testing"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/audit/audittest"
)

func ExampleTestStorage() {
	_ = func(t *testing.T) { // the body of a test
		audittest.TestStorage(t, func(t *testing.T) func() audit.Storage {
			dir := t.TempDir()
			return func() audit.Storage { return audit.Dir(dir) }
		})
	}
}
