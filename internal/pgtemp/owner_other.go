//go:build !linux

package pgtemp

import (
	"fmt"
	"runtime"
	"syscall"
)

func handOver(...string) (*syscall.SysProcAttr, error) {
	if runtime.GOOS == "windows" {
		return nil, fmt.Errorf("a throw-away server needs Unix signals: %w", ErrMissing)
	}
	return nil, nil
}
