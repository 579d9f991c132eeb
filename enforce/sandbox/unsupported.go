//go:build !linux || !(amd64 || arm64)

package sandbox

import (
	"os"
	"runtime"
)

func confine(*Process) (func() (*os.ProcessState, error), error) {
	return nil, unavailable("it needs Linux on amd64 or arm64, and this is %s on %s: use a Linux machine or container, or choose to run unconfined",
		runtime.GOOS, runtime.GOARCH)
}

func isSystem(string) bool { return false }
