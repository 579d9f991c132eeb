package main

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBothKinds(t *testing.T) {
	for kind, needs := range map[string]string{"kernel": "/usr/bin/python3", "gvisor": "runsc"} {
		t.Run(kind, func(t *testing.T) {
			if _, err := exec.LookPath(needs); err != nil && os.Getenv("CI") != "true" {
				t.Skip(err)
			}
			out, err := exec.Command("go", "run", ".", kind).CombinedOutput()
			require.NoError(t, err, string(out))
			assert.Regexp(t, `^== `+kind+`
reading /etc/passwd failed: .*
connecting to the listener failed: .*
sum 40
mean 10
publish needs a person's approval \(review-results\).*
The log:
  allow     exec       default
  deny      file.read  guard:sandbox
  deny      http       guard:sandbox
  escalate  publish    review-results
$`, string(out))
		})
	}
}
