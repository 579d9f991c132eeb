// Package racetest is for tests that the race detector would upset.
package racetest

import (
	"runtime/debug"
	"slices"
	"testing"
)

// SkipAllocations skips a test that counts allocations, if the race detector is on.
func SkipAllocations(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector empties pools at random")
	}
}
