package examples_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRobots(t *testing.T) {
	assert.Regexp(t, `(?s)version 1 is active\nversion 2 is a draft.*packing, and goes at 1.5 m/s`+
		`.*judged 3 calls, and 1 otherwise\n  move: allow would be conditional \(slow-near-people\)`+
		`\nits replay of 3 calls changes 1\n  1 from allow to conditional \(slow-near-people\)`+
		`\n  refused: controls-engineer wrote.*line 1.*line 2.*line 3\)\nversion 2 is active`+
		`.*dock, and goes at 1.5 m/s.*packing, and goes at 0.25 m/s.*is denied`, output(t, "robots"))
}
