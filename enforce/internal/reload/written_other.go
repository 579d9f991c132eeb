//go:build !linux

package reload

// beingWritten cannot tell here whether a file is open for writing.
func beingWritten(string) bool { return false }
