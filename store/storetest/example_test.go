package storetest_test

import (
	"testing"

	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/store/storetest"
)

func ExampleRun() {
	_ = func(t *testing.T) { // the body of a test
		storetest.Run(t, func(*testing.T) (a, b store.Store) {
			s := store.NewMemory()
			return s, s
		})
	}
}
