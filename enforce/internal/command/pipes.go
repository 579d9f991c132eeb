package command

import (
	"io"
	"os"
	"time"
)

// Pipes are those between a command and its caller.
type Pipes struct{ inner, outer []*os.File } // the command's ends, and the caller's

// Input makes a pipe to the command.
func (p *Pipes) Input(stream *io.Reader) (io.WriteCloser, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	*stream, p.inner, p.outer = r, append(p.inner, r), append(p.outer, w)
	return w, nil
}

// Output makes a pipe from the command.
func (p *Pipes) Output(stream *io.Writer) (io.ReadCloser, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	*stream, p.inner, p.outer = w, append(p.inner, w), append(p.outer, r)
	return r, nil
}

// Interrupt keeps a pipe that nobody reads from holding up a command that is being killed.
func (p *Pipes) Interrupt() {
	for _, f := range p.inner {
		_ = f.SetWriteDeadline(time.Now())
	}
}

// Finish closes the command's ends.
func (p *Pipes) Finish() {
	for _, f := range p.inner {
		f.Close()
	}
}

// Close closes all ends.
func (p *Pipes) Close() {
	p.Finish()
	for _, f := range p.outer {
		f.Close()
	}
}
