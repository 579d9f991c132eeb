package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"syscall"
)

// tuneForRelay fits the process to passing one client's messages along. A call
// crosses several goroutines, and waking another thread for each is a large part
// of its cost, so they share one. That thread must then poll its input.
func tuneForRelay() (restore func()) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400) // the heap is small, and nearly all of it garbage
		if os.Getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(256 << 20) // but not five times a large message
		}
	}
	in, inErr := os.Stdin.Stat()
	out, outErr := os.Stdout.Stat()
	// A terminal, or one socket for both ways, would stop blocking for writes too.
	if inErr != nil || outErr != nil || runtime.GOOS == "windows" || in.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 ||
		os.SameFile(in, out) || syscall.SetNonblock(syscall.Stdin, true) != nil {
		return func() {}
	}
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	blocking := os.Stdin
	os.Stdin = os.NewFile(uintptr(syscall.Stdin), "stdin")
	return func() {
		_ = syscall.SetNonblock(syscall.Stdin, false) // for whoever reads it next
		runtime.KeepAlive(blocking)                   // collecting it would close the descriptor
	}
}
