// Package disk keeps a journal and files in a folder that several processes share.
package disk

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gofrs/flock"
)

const (
	segmentSize = 4 << 20
	// A segment grows by zeros ahead of its frames, so that most syncs have no
	// change of size or of blocks to record.
	growth = 256 << 10
)

var zeros [growth]byte

// A Journal is a folder of segments, each named after its first index.
type Journal struct {
	dir     string
	lock    *flock.Flock
	freeing sync.Mutex

	mu      sync.Mutex
	file    *os.File // the last segment, as far as this process knows
	offset  int64    // of the next frame
	size    int64    // of the file
	next    int64    // index of the next entry
	durable int64    // the entries before this index are known to be durable
	buf     []byte
}

// NewJournal returns the journal in dir, which is made by the first write.
func NewJournal(dir string) *Journal {
	return &Journal{dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
}

// Append writes a batch of n entries with one write and at most one sync.
func (j *Journal) Append(batch []byte, n int, sync bool) (first int64, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	err = j.atEnd(func() error {
		if first = j.next; n == 0 {
			return nil
		}
		return j.write(frame{first, int64(n), j.durable, batch}, sync)
	})
	// Other processes may write meanwhile, and share the sync.
	if err == nil && sync && j.durable < j.next {
		if err = datasync(j.file); err == nil {
			j.durable = j.next
		}
	}
	return first, err
}

func (j *Journal) write(f frame, sync bool) error {
	if j.offset >= segmentSize {
		if err := j.rotate(j.next); err != nil {
			return err
		}
	}
	end := j.offset + headerSize + int64(len(f.batch))
	j.buf = f.appendHeader(j.buf[:0])
	large := f.batch // is not worth a copy
	if len(f.batch) < growth/4 {
		if j.buf, large = append(j.buf, f.batch...), nil; sync && end > j.size {
			j.buf = append(j.buf, zeros[:]...)
		}
	}
	if _, err := j.file.WriteAt(j.buf, j.offset); err != nil {
		return err
	}
	if _, err := j.file.WriteAt(large, j.offset+headerSize); err != nil {
		return err
	}
	j.size = max(j.size, end, j.offset+int64(len(j.buf)))
	j.offset, j.next = end, j.next+f.n
	return nil
}

// atEnd calls fn at the true end of the journal, while no other process writes.
func (j *Journal) atEnd(fn func() error) error {
	if j.file == nil {
		if err := os.MkdirAll(j.dir, 0o700); err != nil {
			return err
		}
	}
	if err := j.lock.Lock(); err != nil {
		return err
	}
	err := j.catchUp()
	if err == nil {
		err = fn()
	}
	if err = errors.Join(err, j.lock.Unlock()); err != nil {
		return errors.Join(err, j.close())
	}
	return nil
}

// catchUp steps over the frames of other processes.
func (j *Journal) catchUp() error {
	for j.file != nil {
		header, err := j.read(headerSize)
		if err != nil || isZero(header) {
			return err
		}
		size := frameSize(header)
		if size > segmentSize {
			break
		}
		data, err := j.read(size)
		if err != nil {
			return err
		}
		f, ok := parseFrame(data)
		if !ok || f.first != j.next {
			break // a torn write, or the mark that rotate leaves
		}
		j.offset, j.next = j.offset+size, j.next+f.n
		if j.offset > j.size {
			if j.size, err = j.file.Seek(0, io.SeekEnd); err != nil {
				return err
			}
		}
	}
	return j.reopen()
}

// read returns up to n bytes at the offset of the next frame.
func (j *Journal) read(n int64) ([]byte, error) {
	j.buf = slices.Grow(j.buf[:0], int(n))[:n]
	got, err := j.file.ReadAt(j.buf, j.offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return j.buf[:got], err
}

func isZero(b []byte) bool { return bytes.Count(b, zeros[:1]) == len(b) }

// Close closes the open segment. The next write opens it again.
func (j *Journal) Close() error {
	j.freeing.Lock()
	defer j.freeing.Unlock()
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.close()
}

func (j *Journal) close() error {
	f := j.file
	if j.file = nil; f == nil {
		return nil
	}
	return f.Close()
}
