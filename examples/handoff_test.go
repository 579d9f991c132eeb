package examples_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHandoff(t *testing.T) {
	assert.Regexp(t, `^worker: accepted "draft an offer"
worker: pay denied \(guard:scope\).*
planner: worker-1 signed "Two nights for 180."
planner: handoff denied \(guard:scope\): .* tools "pay"\.
$`, output(t, "handoff"))
}
