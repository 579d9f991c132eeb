package wire

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
)

// A Body is a response's body that keeps what is read of it, and ends its call once.
type Body struct {
	From   io.Reader
	Closer io.Closer
	Keep   int64 // the size up to which all of it is kept
	Call   interface{ End(Seen) error }

	reading sync.Mutex
	seen    Seen
	done    error // what Read returns once the call has ended
	untie   func() bool
}

// Seen is what was read of a body.
type Seen struct {
	Start []byte
	Size  int64
	Whole bool // whether Start is all of the body
	Err   error
}

func (b *Body) Read(p []byte) (int, error) {
	b.reading.Lock()
	defer b.reading.Unlock()
	if b.done != nil {
		return 0, b.done
	}
	n, err := b.From.Read(p)
	seen := &b.seen
	if seen.Size += int64(n); seen.Size <= b.Keep {
		seen.Start = append(seen.Start, p[:n]...)
	}
	switch err {
	case nil:
	case io.EOF:
		seen.Whole = seen.Size <= b.Keep
		if b.done = b.end(); b.done != nil {
			return 0, b.done
		}
		b.done = io.EOF
	default:
		seen.Err = err
		b.done = b.end()
	}
	return n, b.done
}

// DeliverWhole ends the call on a body that has arrived, and puts a copy in resp.
func (b *Body) DeliverWhole(resp *http.Response) error {
	seen := Seen{Whole: true}
	if resp.Body != http.NoBody {
		seen.Start, seen.Err = io.ReadAll(b.From)
		b.Closer.Close()
		resp.Body = io.NopCloser(bytes.NewReader(seen.Start))
	}
	return b.Call.End(seen)
}

// Close ends the call, unless reading has.
func (b *Body) Close() error { return b.close(nil) }

// TieTo closes the body when ctx ends, in case nobody is reading it. A later Read fails with why.
func (b *Body) TieTo(ctx context.Context, why error) {
	b.reading.Lock()
	defer b.reading.Unlock()
	b.untie = context.AfterFunc(ctx, func() { _ = b.close(why) })
}

func (b *Body) end() error {
	if b.untie != nil {
		b.untie()
	}
	return b.Call.End(b.seen)
}

func (b *Body) close(why error) error {
	err := b.Closer.Close() // first, since it interrupts a Read
	b.reading.Lock()
	defer b.reading.Unlock()
	if b.done == nil {
		b.done = cmp.Or(why, http.ErrBodyReadAfterClose)
		err = errors.Join(err, b.end())
	}
	return err
}
