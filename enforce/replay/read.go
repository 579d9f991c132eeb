package replay

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLine is the longest line of a file of calls, in bytes.
const MaxLine = 64 << 20

var errTooLong = fmt.Errorf("it is longer than %d MiB", MaxLine>>20)

// A lineReader reads the lines that are not blank.
type lineReader struct {
	in     *bufio.Reader
	buffer []byte

	number int
	text   []byte // good until the next line
	bad    error  // why the line cannot be a call, if reading it has shown that
	err    error
}

func readLines(in io.Reader) *lineReader {
	return &lineReader{in: bufio.NewReaderSize(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), 64<<10)}
}

// next reports whether there is another line. If not, see failure.
func (r *lineReader) next() bool {
	for r.err == nil {
		r.number++
		if r.fill(); r.failure() != nil {
			return false
		}
		// Files that were joined have byte order marks inside.
		r.text, r.bad = bytes.TrimSpace(bytes.TrimPrefix(r.buffer, []byte("\ufeff"))), nil
		if len(bytes.TrimRight(r.buffer, "\r\n")) > MaxLine {
			r.bad = errTooLong
		}
		if len(r.text) > 0 || r.bad != nil {
			return true
		}
	}
	return false
}

// fill keeps only enough of a line that is too long to tell that it is.
func (r *lineReader) fill() {
	r.buffer, r.err = r.buffer[:0], bufio.ErrBufferFull
	for errors.Is(r.err, bufio.ErrBufferFull) {
		var part []byte
		if part, r.err = r.in.ReadSlice('\n'); len(r.buffer) <= MaxLine+len("\r") {
			r.buffer = append(r.buffer, part...)
		}
	}
}

// failure returns the error that ended the input, unless that was its end.
func (r *lineReader) failure() error {
	if errors.Is(r.err, io.EOF) {
		return nil
	}
	return r.err
}
