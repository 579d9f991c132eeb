package registry_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stilegate/stilegate/policy/registry"
)

func TestATallyListsTwoHundredKindsAndCountsAll(t *testing.T) {
	var tally registry.Tally
	for n := range 201 {
		tally.Add(&registry.Tally{Differed: 1, Differences: []registry.Difference{{Tool: strconv.Itoa(n)}}})
		assert.Len(t, tally.Differences, min(n+1, 200))
	}
	assert.EqualValues(t, 201, tally.Differed)
}
