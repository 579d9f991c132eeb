package sandbox

import (
	"errors"
	"io"
	"os"
	"reflect"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// streams joins a command to its caller's readers and writers. Output always
// goes through a pipe, where it is counted.
type streams struct {
	stdio     [3]*os.File // the command's ends
	childEnds []*os.File
	outputs   []*os.File // our ends
	ended     atomic.Bool
	stdin     *os.File // our end, if the input is copied
	written   atomic.Int64
	failure   atomic.Pointer[error]
}

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

func (p *Process) openStreams() (err error) {
	if f, ok := p.cmd.Stdin.(*os.File); ok {
		p.stdio[0] = f
	} else {
		if p.stdio[0], p.stdin, err = os.Pipe(); err != nil {
			return err
		}
		p.childEnds = append(p.childEnds, p.stdio[0])
		p.cleanup = append(p.cleanup, func() { p.stdin.Close() })
	}
	if p.stdio[1], err = p.pipe(func(r *os.File) { p.drain(p.cmd.Stdout, r) }); err != nil {
		return err
	}
	if w := p.cmd.Stderr; (w == nil || reflect.ValueOf(w).Comparable()) && w == p.cmd.Stdout {
		p.stdio[2] = p.stdio[1]
		return nil
	}
	p.stdio[2], err = p.pipe(func(r *os.File) { p.drain(p.cmd.Stderr, r) })
	return err
}

// pipe returns a file for the run to write to, and hands its other end to read.
func (p *Process) pipe(read func(*os.File)) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.childEnds, p.outputs = append(p.childEnds, w), append(p.outputs, r)
	p.helpers.Go(func() {
		defer r.Close()
		read(r)
	})
	return w, nil
}

func (p *Process) closeChildEnds() {
	for _, f := range p.childEnds {
		f.Close()
	}
}

// lastOutput is how long a pipe may stay silent after its command has ended.
const lastOutput = time.Second

// stopReadingSoon keeps a daemon that an unconfined command left behind, and
// that holds its output open, from holding up Wait.
func (s *streams) stopReadingSoon() {
	s.ended.Store(true)
	for _, r := range s.outputs {
		_ = r.SetReadDeadline(time.Now().Add(lastOutput))
	}
}

// feed copies the input. Nothing waits for it: a reader that never ends must
// not hold up a run that has.
func (p *Process) feed() {
	switch {
	case p.stdin == nil:
	case p.cmd.Stdin == nil:
		p.stdin.Close()
	default:
		go func() {
			defer p.stdin.Close()
			_, err := io.Copy(p.stdin, p.cmd.Stdin)
			if pathErr, ok := errors.AsType[*os.PathError](err); err != nil && (!ok || pathErr.Path != p.stdin.Name()) {
				p.fail(err)
			}
		}()
	}
}

func (p *Process) drain(w io.Writer, r *os.File) {
	if w == nil {
		w = io.Discard
	}
	buf := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buf)
	for {
		if p.ended.Load() {
			_ = r.SetReadDeadline(time.Now().Add(lastOutput))
		}
		n, err := r.Read(buf[:])
		if err != nil {
			return
		}
		over := min(max(p.written.Add(int64(n))-p.cfg.Limits.Output, 0), int64(n))
		if _, err := w.Write(buf[:n-int(over)]); errors.Is(err, syscall.EPIPE) {
			return // the command learns of it as it would without us
		} else if err != nil {
			p.fail(err)
			return
		}
		if over > 0 {
			p.fail(byteLimit("output", p.cfg.Limits.Output))
			return
		}
	}
}

func (p *Process) fail(err error) {
	p.failure.CompareAndSwap(nil, &err)
	p.kill(err)
}

func (s *streams) streamError() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}
