package command

import (
	"bytes"
	"io"
	"reflect"
)

// Output keeps a copy of what a command prints.
type Output struct{ stdout, stderr bytes.Buffer }

// Tee returns the writers for the command, which also write to those given.
func (o *Output) Tee(stdout, stderr io.Writer) (_, _ io.Writer) {
	first := tee(&o.stdout, stdout)
	if stdout != nil && reflect.ValueOf(stdout).Comparable() && stdout == stderr {
		return first, first
	}
	return first, tee(&o.stderr, stderr)
}

func tee(kept *bytes.Buffer, w io.Writer) io.Writer {
	if w == nil {
		return kept
	}
	return io.MultiWriter(kept, w)
}

// Result is the output, and then the error output.
func (o *Output) Result() []byte { return append(o.stdout.Bytes(), o.stderr.Bytes()...) }
