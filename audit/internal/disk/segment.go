package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
)

// endMark follows the last frame of a finished segment. Like anything else that
// is neither a frame nor zeros, it sends writers to look for the last segment.
const endMark = "end"

func segmentName(first int64) string { return fmt.Sprintf("%020d", first) }

// segments returns the first index of each segment, in order.
func (j *Journal) segments() ([]int64, error) {
	files, err := os.ReadDir(j.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var firsts []int64
	for _, file := range files {
		if first, err := strconv.ParseInt(file.Name(), 10, 64); err == nil && segmentName(first) == file.Name() {
			firsts = append(firsts, first)
		}
	}
	return firsts, err
}

// openSegment goes through os.Root, whose files Windows lets others delete.
func (j *Journal) openSegment(first int64, flag int) (*os.File, error) {
	root, err := os.OpenRoot(j.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.OpenFile(segmentName(first), flag, 0o600)
}

// reopen finds the end of the last segment, and cuts off a torn write.
func (j *Journal) reopen() error {
	firsts, err := j.segments()
	if err != nil {
		return err
	}
	if len(firsts) == 0 {
		return j.open(0)
	}
	return j.open(firsts[len(firsts)-1])
}

func (j *Journal) open(first int64) (err error) {
	if err := j.close(); err != nil {
		return err
	}
	if j.file, err = j.openSegment(first, os.O_RDWR|os.O_CREATE); err != nil {
		return err
	}
	data, err := readAll(j.file, nil)
	if err != nil {
		return err
	}
	offset, next, _ := scan(data, first, func(frame) error { return nil })
	j.offset, j.size, j.next, j.durable = int64(offset), int64(len(data)), next, first
	if !isZero(data[offset:]) {
		j.size = j.offset
		if err := errors.Join(j.file.Truncate(j.size), j.file.Sync()); err != nil {
			return err
		}
	}
	return errors.Join(syncDir(j.dir), syncDir(filepath.Dir(j.dir)))
}

// rotate starts a segment at the given index.
func (j *Journal) rotate(first int64) error {
	if j.offset == 0 && first == j.next {
		return nil
	}
	if _, err := j.file.WriteAt([]byte(endMark), j.offset); err != nil {
		return err
	}
	if err := datasync(j.file); err != nil {
		return err
	}
	return j.open(first)
}

// Seal starts a new segment, and returns its first index.
func (j *Journal) Seal() (end int64, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	err = j.atEnd(func() error { return j.rotate(j.next) })
	return j.next, err
}

// Trim removes the segments that end by the given index, and makes sure that
// the journal does not go on from an earlier one.
func (j *Journal) Trim(end int64) error {
	j.mu.Lock()
	err := j.atEnd(func() error {
		if j.next < end {
			return j.rotate(end)
		}
		return nil
	})
	j.mu.Unlock()
	if err != nil {
		return err
	}
	firsts, err := j.segments()
	if err != nil || len(firsts) < 2 || firsts[1] > end {
		return err
	}
	var removed []*os.File
	defer func() { j.free(removed) }()
	for ; len(firsts) > 1 && firsts[1] <= end; firsts = firsts[1:] {
		file, err := j.openSegment(firsts[0], os.O_RDONLY)
		if err != nil {
			return err
		}
		removed = append(removed, file)
		if err := os.Remove(filepath.Join(j.dir, segmentName(firsts[0]))); err != nil {
			return err
		}
	}
	return syncDir(j.dir)
}

// free closes removed segments. That is when their blocks are given back, which
// is slow, so the next tiles do not wait for it.
func (j *Journal) free(removed []*os.File) {
	j.freeing.Lock()
	go func() {
		defer j.freeing.Unlock()
		for _, file := range removed {
			file.Close()
		}
	}()
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Read calls fn with each batch that ends after index from. It takes no lock.
func (j *Journal) Read(from int64, fn func(first int64, batch []byte) error) error {
	firsts, err := j.segments()
	if err != nil {
		return err
	}
	buf := buffers.Get().(*[]byte)
	defer buffers.Put(buf)
	for i, first := range firsts {
		if i+1 < len(firsts) && firsts[i+1] <= from {
			continue
		}
		file, err := j.openSegment(first, os.O_RDONLY)
		if errors.Is(err, fs.ErrNotExist) {
			continue // trimmed meanwhile
		}
		if err != nil {
			return err
		}
		*buf, err = readAll(file, (*buf)[:0])
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		_, _, err = scan(*buf, first, func(f frame) error {
			if f.first+f.n <= from {
				return nil
			}
			return fn(f.first, f.batch)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
